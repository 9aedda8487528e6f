# The programs of docs/recipes.md. Everything is built into out/, where the recipes run.
CFLAGS = -O2 -g -Wall -pthread -ffile-prefix-map=$(CURDIR)=..

all: out/truestack out/words out/words-new out/bank out/queue out/sessions out/server

out:
	mkdir out

# Unlike a folder on the PATH, a link also works under sudo.
out/truestack: | out
	ln -s ../../../bin/truestack $@

out/%: %.c | out
	$(CC) $(CFLAGS) -o $@ $<

out/words-new: words.c | out
	$(CC) $(CFLAGS) -DIGNORE_CASE -o $@ $<

# The board runs on the tests' small kernel, which prints a fatal error as Zephyr does.
KERNEL = ../../testdata/firmware
BOARD_FLAGS = -march=rv32imac -mabi=ilp32 -O1 -g -Wall -ffreestanding -nostdlib -I$(KERNEL) -ffile-prefix-map=$(CURDIR)=.. \
	-T $(KERNEL)/image.ld -Wl,--no-warn-rwx-segments,--defsym=CODE_BASE=0x80000000,--defsym=DATA_BASE=0x80040000

out/board.elf: board.c | out
	riscv64-unknown-elf-gcc $(BOARD_FLAGS) -o $@ $< $(addprefix $(KERNEL)/,riscv/start.S riscv/cpu.c kernel.c perf.c fatal.c)

# A board that has faulted spins for ever, so QEMU is ended once the log is whole.
out/console.log: out/board.elf
	: >$@; timeout 30 qemu-system-riscv32 -M virt -bios none -nodefaults -display none -kernel $< -serial file:$@ 2>/dev/null & \
	until grep -q 'Halting system' $@; do kill -0 $$! || exit 1; sleep 0.1; done; kill $$!

.PHONY: all
.DELETE_ON_ERROR:
