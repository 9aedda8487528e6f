/* An extension that calls Ruby back, both through a block and through a method in C. */
#include <ruby.h>

static volatile long sink;

__attribute__((noipa)) static void burn(void)
{
	for (int i = 0; i < 2000; i++)
		sink++;
}

static VALUE call_back(VALUE self)
{
	burn();
	rb_yield(Qnil);
	sink++;
	return Qnil;
}

static VALUE pass_on(VALUE self)
{
	rb_funcall_passing_block(self, rb_intern("call_back"), 0, NULL);
	sink++;
	return Qnil;
}

void Init_calls(void)
{
	VALUE module = rb_define_module("Calls");
	rb_define_singleton_method(module, "call_back", call_back, 0);
	rb_define_singleton_method(module, "pass_on", pass_on, 0);
}
