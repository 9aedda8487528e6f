/* Prints the offsets and flags of internal/runtime/ruby. It follows the header that 3.1 and 3.2 install for MJIT. */
#define SHOW(name, value) __builtin_printf("%s %ld\n", #name, (long)(value))
#define FIELD(name, type, field) SHOW(name, __builtin_offsetof(type, field))

typedef struct rb_iseq_constant_body body;

int main(void)
{
	FIELD(threadContext, rb_thread_t, ec);
	FIELD(threadName, rb_thread_t, name);
	FIELD(contextStack, rb_execution_context_t, vm_stack);
	FIELD(contextStackWords, rb_execution_context_t, vm_stack_size);
	FIELD(contextFrame, rb_execution_context_t, cfp);
	FIELD(contextTag, rb_execution_context_t, tag);
	SHOW(frameSize, sizeof(rb_control_frame_t));
	FIELD(framePC, rb_control_frame_t, pc);
	FIELD(frameSP, rb_control_frame_t, sp);
	FIELD(frameCode, rb_control_frame_t, iseq);
	FIELD(frameEnvironment, rb_control_frame_t, ep);
	FIELD(frameJITReturn, rb_control_frame_t, jit_return);
	FIELD(specialsEntry, struct vm_svar, cref_or_me);
	FIELD(entryDefinition, rb_callable_method_entry_t, def);
	FIELD(entryOwner, rb_callable_method_entry_t, owner);
	FIELD(definitionCode, rb_method_definition_t, body.iseq.iseqptr);
	FIELD(definitionInvoker, rb_method_definition_t, body.cfunc.invoker);
	FIELD(definitionID, rb_method_definition_t, original_id);
	FIELD(definitionSerial, rb_method_definition_t, method_serial);
	FIELD(codeBody, rb_iseq_t, body);
	FIELD(bodyLength, body, iseq_size);
	FIELD(bodyInstructions, body, iseq_encoded);
	FIELD(bodyFile, body, location.pathobj);
	FIELD(bodyLabel, body, location.label);
	FIELD(bodyFirstLine, body, location.first_lineno);
	FIELD(bodyLines, body, insns_info);
	FIELD(linesEntries, struct iseq_insn_info, body);
	FIELD(linesCount, struct iseq_insn_info, size);
	FIELD(linesIndex, struct iseq_insn_info, succ_index_table);
	SHOW(lineEntrySize, sizeof(struct iseq_insn_info_entry));
	FIELD(stringLength, struct RString, as.heap.len);
	FIELD(stringText, struct RString, as.heap.ptr);
	FIELD(embeddedText, struct RString, as.embed.ary);
	FIELD(arrayItems, struct RArray, as.heap.ptr);
	FIELD(tableEnd, st_table, entries_bound);
	FIELD(tableEntries, st_table, entries);
	SHOW(singletonFlag, RUBY_FL_SINGLETON);
	SHOW(oldFlags, RUBY_FL_PROMOTED);
	SHOW(stringIsApart, RSTRING_NOEMBED);
	SHOW(arrayIsEmbedded, RARRAY_EMBED_FLAG);
	SHOW(codeType, RUBY_T_IMEMO | imemo_iseq << RUBY_FL_USHIFT);
	SHOW(entryType, RUBY_T_IMEMO | imemo_ment << RUBY_FL_USHIFT);
	SHOW(specialsType, RUBY_T_IMEMO | imemo_svar << RUBY_FL_USHIFT);
	SHOW(finishFlag, VM_FRAME_FLAG_FINISH);
	SHOW(cFrameFlag, VM_FRAME_FLAG_CFRAME);
	SHOW(localFlag, VM_ENV_FLAG_LOCAL);
	SHOW(cMethodMagic, VM_FRAME_MAGIC_CFUNC);
#if MINOR == 1
	FIELD(classExtension, struct RClass, ptr);
	FIELD(classVariables, rb_classext_t, iv_tbl);
#else
	SHOW(classVariables, sizeof(struct RClass) + __builtin_offsetof(rb_classext_t, iv_ptr));
	FIELD(machineShapes, rb_vm_t, shape_list);
	SHOW(shapeSize, sizeof(rb_shape_t));
	FIELD(shapeName, rb_shape_t, edge_name);
	FIELD(shapeCount, rb_shape_t, next_iv_index);
	FIELD(shapeType, rb_shape_t, type);
	FIELD(shapeParent, rb_shape_t, parent_id);
	SHOW(shapeOfVariable, SHAPE_IVAR);
#endif
}
