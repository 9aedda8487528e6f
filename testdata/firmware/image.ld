/* CODE_BASE and DATA_BASE come from the command line. QEMU loads every segment in place. */
ENTRY(__start)

SECTIONS
{
	. = CODE_BASE;
	.boot : { KEEP(*(.boot)) }
	.text : {
		__text_region_start = .;
		*(.text.start)
		*(.text .text.*)
		__text_region_end = .;
	}
	.note : { KEEP(*(.note.boot)) *(.note.gnu.build-id) }
	.rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
	.eh_frame : { *(.eh_frame) }
	.ARM.extab : { *(.ARM.extab*) }
	.ARM.exidx : {
		__exidx_start = .;
		*(.ARM.exidx*)
		__exidx_end = .;
	}
	. = DATA_BASE;
	.data : { *(.data .data.* .sdata .sdata.*) }
	.bss : { *(.sbss .sbss.* .bss .bss.* COMMON) }
	/DISCARD/ : { *(.note.gnu.property) *(.note.GNU-stack) }
}
