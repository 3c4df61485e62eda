/* Kernel frames of Debian's own x86 kernels, judged from vmlinuz, modules and /proc/kcore. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "stacks/read/perf/format.h"
#include "tests/stacks/audit/recorded.h"

#define FROM_FILES "--kernel vmlinuz --symfs modules "

/* Leaves perf.data, vmlinuz and modules/ in $SCRATCH. `script` is record-kernel's second argument.
 */
static void record_in(const char *guest, const char *suite, const char *options, const char *script)
{
    require_program("x86_64-linux-gnu-gcc");
    assert_exit(
        run_there("rm -rf modules; kernel=$($TOP/vmtests/runner/fetch kvm %s amd64); "
                  "cp -r $kernel/modules $TOP/tests/guests/data/record-kernel .; "
                  "cp $kernel/boot/vmlinuz* vmlinuz; "
                  "x86_64-linux-gnu-gcc -O2 -static -o system_calls "
                  "$TOP/tests/guests/data/system_calls.c; "
                  "rm -rf loaded; cp -r modules loaded; find loaded -name '*.xz' -exec xz -d {} +; "
                  "\"$PMUCHECK\" vm %s --with busybox --put loaded --put system_calls --put "
                  "record-kernel "
                  "--get perf.data %s --exec -- sh record-kernel 100 %s",
                  suite, guest, options, script),
        0);
}

static void assert_judged(json_t *audit)
{
    assert_true(json_number_at(audit, "samples") > 500);
    assert_true(share_with_verdict(audit, "wrong") == 0);
    assert_true(share_with_cause(audit, "missing-binary") == 0);
    assert_true(share_with_verdict(audit, "unverifiable") < 0.01);
    assert_true(json_number_at(audit, "faulty") < 0.01 * json_number_at(audit, "samples"));
}

static void assert_judged_from_files(void)
{
    /* Most samples are in the kernel, and cannot be judged without its files. */
    assert_true(share_with_cause(audit_of(""), "missing-binary") > 0.5);
    assert_judged(audit_of(FROM_FILES));
    assert_true(samples_with(FROM_FILES "--repair", ";x64_sys_call_[k]_[r];") > 0);
    /* A page fault in the kernel's own copying, and a module that calls the kernel. */
    assert_true(samples_with(FROM_FILES "| grep '_read_.k.;'",
                             "_[k];asm_exc_page_fault_[k];exc_page_fault_[k];") > 0);
    assert_true(samples_with(FROM_FILES, ";kvm_vcpu_ioctl_[k];") > 0);
}

static uint64_t return_address_in(const char *function)
{
    struct outcome outcome =
        run_there("\"$PMUCHECK\" audit " FROM_FILES "--explain %s --format json | "
                  "jq -r '[.explain[] | select(.caller | strings | startswith(\"%s+\")) | "
                  "select(.call | contains(\"indirect\") | not)][0].call'",
                  function, function);

    return strtoull(outcome.out, NULL, 16) + 5;
}

/* Guests boot with no KASLR, so the recording holds link addresses. */
static void rewrite_entries(uint64_t from, uint64_t to)
{
    AUTO_BUFFER data = {0};

    assert_ok(file_read(scratch_path("perf.data"), SIZE_MAX, &data));
    for (char *at = data.data;
         (at = memmem(at, data.data + data.length - at, &from, sizeof(from)));)
        memcpy(at, &to, sizeof(to));
    assert_ok(file_write(scratch_path("perf.data"), data.data, data.length));
}

TEST(linux_6_1_is_judged_alike_from_its_files_and_from_its_memory)
{
    record_in("amd-zen3", "bookworm", "--get kcore.json --get kcore.sum", "kcore");
    assert_judged(parse_json(file_contents(scratch_path("kcore.json"))));
    assert_judged_from_files();
    /* The names that were decoded from the files are those of the running kernel's kallsyms. */
    assert_string_equal(
        run_there("\"$PMUCHECK\" export --weight samples " FROM_FILES "| md5sum").out,
        file_contents(scratch_path("kcore.sum")));
}

TEST(linux_6_12_is_judged_from_its_files_and_a_false_frame_is_wrong)
{
    record_in("amd-zen3-linux6.12", "bookworm-backports", "", "");
    assert_judged_from_files();

    require_program("jq");
    rewrite_entries(return_address_in("ksys_write"), return_address_in("ksys_read"));
    assert_true(share_with_verdict(audit_of(FROM_FILES), "wrong") > 0.05);
    assert_true(share_with_cause(audit_of(FROM_FILES), "impossible-call") > 0.05);

    /* A marker is no frame, so these chains stop short of the entry code. */
    rewrite_entries(return_address_in("entry_SYSCALL_64_after_hwframe"), CONTEXT_KERNEL);
    assert_true(share_with_cause(audit_of(FROM_FILES), "broken-chain") > 0.5);
    assert_true(share_with(FROM_FILES "--repair", ";[gap];do_syscall_64_[k]") > 0.5);

    assert_exit(run_there("head -c 3000000 vmlinuz >cut"), 0);
    assert_contains(run_there("\"$PMUCHECK\" audit --kernel cut").err,
                    "cut is cut short or damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(linux_6_1_is_judged_alike_from_its_files_and_from_its_memory),
        cmocka_unit_test(linux_6_12_is_judged_from_its_files_and_a_false_frame_is_wrong),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
