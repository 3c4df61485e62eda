# usage: awk -f draw.awk -v seed=N -v count=N [-v only=REGEX] names.tsv reached
#
# Draws from the mutants that some check reaches and whose names match. Prints a row for each: its
# number, name and place, then a field for each machine to try it on, with the checks to run there.

FILENAME == ARGV[1] {
    name[$1] = $2
    place[$1] = $3
    sites = $1
    next
}

{
    if (!($1 in is_machine))
        machines[is_machine[$1] = ++machine_count] = $1
    for (i = 3; i <= NF; i++) {
        if (checks[$i, $1] != " *")
            checks[$i, $1] = checks[$i, $1] " " $2
        reached[$i]
    }
}

# Park and Miller's generator, since each awk has a rand() of its own.
function random_below(bound) {
    seed = seed * 48271 % 2147483647
    return seed % bound
}

# To save time, a check runs once for each vendor and back end, and those that reach the mutant run
# first. What it leaves behind may show only in another, so a whole run follows.
function stages(number,    m, machine, group, list, n, i, chosen, done, text, whole) {
    for (m = 1; m <= machine_count; m++) {
        group = machine = machines[m]
        sub(/-[^:]*/, "", group)
        chosen = ""
        n = split(checks[number, machine], list, " ")
        for (i = 1; i <= n; i++) {
            if (!((group, "*") in done) && !done[group, list[i]]++)
                chosen = chosen " " list[i]
        }
        if (chosen)
            text = text "\t" machine chosen
        if (chosen && chosen != " *" && !done[group]++)
            whole = whole "\t" machine " *"
    }
    return text whole
}

END {
    for (number = 1; number <= sites; number++) {
        if (number in reached && number in name && name[number] ~ only)
            pool[size++] = number
    }
    printf "%d of %d mutants are reached and may be drawn\n", size, sites >"/dev/stderr"
    while (size > 0 && count-- > 0) {
        number = pool[pick = random_below(size)]
        pool[pick] = pool[--size]
        print number "\t" name[number] "\t" place[number] stages(number)
    }
}
