# The bare-metal payloads. They take no flags from the user: they are not programs for this machine.

# Of the checks, those that are freestanding: the catalogue does without the rest.
BARE_CHECKS := $(filter-out %_linux.c %_posix.c %/expectations.c, \
	$(call find_sources,$(addprefix harness/checks/,count migrate overflow program skid)) \
	$(wildcard harness/measure/*.c))
BARE_RECORDING := $(call find_sources,harness/checks/arch/x86/recording)
BARE_SHARED := $(call find_sources,drivers) $(BARE_CHECKS) \
	$(filter-out $(BARE_RECORDING),$(filter %.c,$(call find_sources,harness/checks/arch))) \
	$(addprefix harness/,run/catalogue.c run/needs_text.c run/suite.c counter/counter.c \
		counter/extended_counter.c counter/register_backend.c \
		result/finding.c result/diagnosis.c workload/workload.c workload/loops.c)
BARE_OWN := $(sort $(wildcard vmtests/guest/bare/*.[cS]))
BARE_PORTABLE := $(BARE_SHARED) \
	$(filter-out %_x86_64.c %_x86_64.S %_ppc64.c %_ppc64.S,$(BARE_OWN))

BARE_CFLAGS = -std=gnu11 -O2 -g $(WARNINGS) -ffreestanding -fno-pie -fno-stack-protector \
	-fno-asynchronous-unwind-tables -fno-tree-loop-distribute-patterns -ffunction-sections \
	-fdata-sections -DPARTIAL_CATALOGUE
BARE_LDFLAGS := -nostdlib -static -no-pie \
	-Wl,--build-id=none,--gc-sections,--no-warn-rwx-segments,-z,max-page-size=4096

# Interrupts save no floating-point or vector register, so only the workloads may use them.
BARE_CC_x86_64 ?= x86_64-linux-gnu-gcc
BARE_FLAGS_x86_64 := -mgeneral-regs-only -mno-red-zone -fcf-protection=none
BARE_ONLY_x86_64 := $(addsuffix /loops_x86_64.S,harness/workload harness/checks/arch) \
	harness/workload/stack/branch_sequence_x86_64.S $(BARE_RECORDING)
BARE_CC_ppc64 ?= powerpc64le-linux-gnu-gcc
BARE_FLAGS_ppc64 := -mbig-endian -mabi=elfv2 -mcpu=power8 -msoft-float -mno-altivec -mno-vsx
BARE_ONLY_ppc64 := $(addsuffix /loops_ppc64le.S,harness/workload harness/checks/arch)

define bare_payload
$(BUILD)/obj/bare-$(1)/%.o: % | bare-compiler-$(1)
	@mkdir -p $$(@D)
	$$(BARE_CC_$(1)) -I. $$(BARE_CFLAGS) $$(BARE_FLAGS_$(1)) -MMD -MP -c -o $$@ $$<

$(BUILD)/guest/bare-$(1).elf: vmtests/guest/bare/link_$(1).ld \
		$(patsubst %,$(BUILD)/obj/bare-$(1)/%.o,$(filter %_$(1).c %_$(1).S,$(BARE_OWN)) \
			$(BARE_PORTABLE) $(BARE_ONLY_$(1)))
	@mkdir -p $$(@D)
	$$(BARE_CC_$(1)) $$(BARE_FLAGS_$(1)) $$(BARE_LDFLAGS) -o $$@ -T $$^

.PHONY: bare-compiler-$(1)
bare-compiler-$(1):
	@command -v $$(BARE_CC_$(1)) >/dev/null || { \
		echo "bare-$(1).elf needs $$(BARE_CC_$(1)); run tools/install-deps guests" >&2; exit 2; }
endef

$(foreach arch,x86_64 ppc64,$(eval $(call bare_payload,$(arch))))

# The payload's own files are in no library, so a host test links the one that it is named for.
$(foreach name,acpi_x86_64 format options traps,$(eval $(BUILD)/tests/vmtests/guest/bare/$(name)_test: \
	$(call objects_of,vmtests/guest/bare/$(name).c)))
