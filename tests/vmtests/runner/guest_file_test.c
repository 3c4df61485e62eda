#include "vmtests/runner/guest_file.h"

#include "tests/support/testing.h"

static struct error *load(struct guest_list *list, const char *text)
{
    TRY(guest_list_add_built_in(list));
    return guest_list_add_file(list, scratch_file("mine.ini", text));
}

TEST(a_guest_inherits_and_overrides)
{
    AUTO_GUEST_LIST list = {0};

    assert_ok(load(&list,
                   "\xef\xbb\xbf; mine\r\n[mine]\r\n  like = 'power9'\r\n  CPUs = 4 # four\r\n"
                   "kernel = build/vmlinux\r\nappend = a=1\r\nappend = b\r\nicount =\r\n"));

    const struct guest *guest = guest_find(&list, "mine");
    assert_non_null(guest);
    assert_string_equal(guest->arch->name, "ppc64le");
    assert_string_equal(guest->cpu, "power9");
    assert_int_equal(guest->cpus, 4);
    assert_string_equal(guest->kernel, scratch_path("build/vmlinux"));
    AUTO_FREE char *append = xasprintf("%s a=1 b", guest_find(&list, "power9")->append);
    assert_string_equal(guest->append, append);
    assert_string_equal(guest->icount, "");
}

TEST(mistakes_name_their_line)
{
    const char *const cases[][2] = {
        {"", "defines no guest"},
        {"cpu = x\n", "mine.ini:1: a [guest] header must come first"},
        {"[a]\nlike = power9\nnonsense\n", "mine.ini:3: expected [guest] or key = value"},
        {"[a\nlike = power9\n", "mine.ini:1: expected"},
        {"[a]\nlike = power9\ncolour = red\n", "mine.ini:3: unknown key 'colour'"},
        {"[a]\nlike = power9\ncpu = x\ncpu = y\n", "mine.ini:4: 'cpu' is given twice"},
        {"[a]\nlike = power9\ncpus = 0\n", "mine.ini:3: '0' is not a whole number from 1"},
        {"[a]\nlike = power9\nall = maybe\n", "'maybe' is neither yes nor no"},
        {"[a]\nlike = power9\nqemu = debian:../x\n", "not the name of a Debian suite"},
        {"[a]\narch = vax\n", "not 'vax'"},
        {"[a]\nlike = a\n", "no earlier guest is named 'a'"},
        {"[a]\ncpu = x\nlike = power9\n", "'like' must be a guest's first key"},
        {"[a]\narch = x86_64\n", "mine.ini:1: [a] needs 'qemu'"},
        {"[a]\n[b]\nlike = power9\n", "mine.ini:1: this guest has no keys"},
        {"[a]\nlike = power9\n[a]\ncpu = x\n", "already a guest named a"},
        {"[power9]\ncpu = x\n", "already a guest named power9"},
        {"[a]\nlike = power9\nhost = b\n", "no earlier guest is named 'b'"},
        {"[a]\nlike = power9\nhost = amd-zen3\n", "need the same arch"},
        {"[a]\nlike = power9\nhost = kvm-power9\n", "is a KVM guest itself"},
        {"[a]\nlike = power9\nhost-kernel = x\n", "so it needs 'host'"},
        {"[../a]\nlike = power9\n", "a name has up to"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_GUEST_LIST list = {0};

        assert_error(load(&list, cases[i][0]), cases[i][1]);
    }
}

TEST(a_long_line_is_read_whole_or_refused)
{
    AUTO_FREE char *long_line = xasprintf("[a]\nlike = power9\nappend = %03000d\n", 1);
    AUTO_FREE char *too_long = xasprintf("[a]\nlike = power9\nappend = %05000d\n", 1);
    AUTO_GUEST_LIST accepted = {0};
    AUTO_GUEST_LIST refused = {0};

    assert_ok(load(&accepted, long_line));
    assert_contains(accepted.guests.items[accepted.guests.count - 1].append, "0001");
    assert_error(load(&refused, too_long), "mine.ini:3: a line may have at most");
}

TEST(list_shows_built_in_guests_and_ones_own)
{
    scratch_file("listed.ini", "[mine]\nlike = power8\n");

    struct outcome outcome = run_pmucheck("list guests --guests \"$SCRATCH/listed.ini\"");
    assert_contains(outcome.out, "power9-qemu7");
    assert_contains(outcome.out, "like power8");
}

TEST(no_break_spaces_are_spaces)
{
    AUTO_GUEST_LIST list = {0};

    assert_ok(guest_list_add_built_in(&list));
    assert_ok(
        guest_list_add_file(&list, scratch_file("pasted.ini", "[a]\nlike\u00a0=\u00a0power9\n")));
    assert_string_equal(guest_find(&list, "a")->description, "like power9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guest_inherits_and_overrides),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(a_long_line_is_read_whole_or_refused),
        cmocka_unit_test(list_shows_built_in_guests_and_ones_own),
        cmocka_unit_test(no_break_spaces_are_spaces),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
