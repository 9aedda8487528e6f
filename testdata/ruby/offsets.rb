# Prints what RJIT knows of the offsets in offsets.c. 3.3 and 3.4 have it in the place of MJIT's header.
C = RubyVM::RJIT::C

{
  rb_thread_struct: { threadContext: :ec, threadName: :name },
  rb_execution_context_t: { contextStack: :vm_stack, contextStackWords: :vm_stack_size, contextFrame: :cfp, contextTag: :tag },
  rb_control_frame_t: { framePC: :pc, frameSP: :sp, frameCode: :iseq, frameEnvironment: :ep, frameJITReturn: :jit_return },
  rb_callable_method_entry_t: { entryDefinition: :def, entryOwner: :owner },
  rb_method_definition_struct: { definitionCode: :body, definitionID: :original_id, definitionSerial: :method_serial },
  rb_iseq_t: { codeBody: :body },
  rb_iseq_constant_body: { bodyLength: :iseq_size, bodyInstructions: :iseq_encoded, bodyLines: :insns_info },
}.each do |type, fields|
  fields.each { |name, field| puts "#{name} #{C.send(type).offsetof(field)}" }
end

{ bodyFile: :pathobj, bodyLabel: :label, bodyFirstLine: :first_lineno }.each do |name, field|
  puts "#{name} #{C.rb_iseq_constant_body.offsetof(:location) + C.rb_iseq_location_t.offsetof(field)}"
end
puts "frameSize #{C.rb_control_frame_t.size}"
puts "bodyAttributes #{C.rb_iseq_constant_body.offsetof(:builtin_attrs)}" if RUBY_VERSION >= "3.4"
