/* Prints what internal/runtime/php/versions.go holds, from the headers of one PHP. */
#include <main/php.h>

#include <Zend/zend_generators.h>
#include <stddef.h>
#include <stdio.h>

#define VALUE(name, value) printf("%s %ld\n", #name, (long)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))

static void offsets(void)
{
	FIELD(currentFrame, zend_executor_globals, current_execute_data);
	FIELD(throwingOp, zend_executor_globals, opline_before_exception);
	FIELD(exceptionOps, zend_executor_globals, exception_op);
	FIELD(functionOpCount, zend_op_array, last);
	FIELD(functionOps, zend_op_array, opcodes);
	FIELD(functionFile, zend_op_array, filename);
	FIELD(functionFirstLine, zend_op_array, line_start);
	FIELD(functionHandler, zend_internal_function, handler);
	FIELD(generatorFrame, zend_generator, execute_data);
	FIELD(generatorDelegate, zend_generator, node.parent);
	FIELD(generatorPlaceholder, zend_generator, execute_fake);
#ifdef ZEND_FRAMELESS_ICALL_0
	VALUE(firstFrameless, ZEND_FRAMELESS_ICALL_0);
	VALUE(lastFrameless, ZEND_FRAMELESS_ICALL_3);
#endif
}

static void constants(void)
{
	FIELD(frameOp, zend_execute_data, opline);
	FIELD(frameFunction, zend_execute_data, func);
	FIELD(frameThis, zend_execute_data, This.value);
	FIELD(frameFlags, zend_execute_data, This.u1.type_info);
	FIELD(frameCaller, zend_execute_data, prev_execute_data);
	FIELD(functionType, zend_function, common.type);
	FIELD(functionFlags, zend_function, common.fn_flags);
	FIELD(functionName, zend_function, common.function_name);
	FIELD(functionClass, zend_function, common.scope);
	FIELD(className, zend_class_entry, name);
	FIELD(stringType, zend_string, gc.u.type_info);
	FIELD(stringLength, zend_string, len);
	FIELD(stringData, zend_string, val);
	FIELD(opDetail, zend_op, extended_value);
	FIELD(opLine, zend_op, lineno);
	FIELD(opCode, zend_op, opcode);
	VALUE(opSize, sizeof(zend_op));

	VALUE(calledFromC, ZEND_CALL_TOP);
	VALUE(isTrampoline, ZEND_ACC_CALL_VIA_TRAMPOLINE);
	VALUE(typeInternal, ZEND_INTERNAL_FUNCTION);
	VALUE(typeUser, ZEND_USER_FUNCTION);
	VALUE(typeEval, ZEND_EVAL_CODE);
	VALUE(typeString, IS_STRING);
	VALUE(typeBits, GC_TYPE_MASK | GC_INFO_MASK);
	VALUE(opCall, ZEND_DO_FCALL);
	VALUE(opCallInternal, ZEND_DO_ICALL);
	VALUE(opCallByName, ZEND_DO_FCALL_BY_NAME);
	VALUE(opInclude, ZEND_INCLUDE_OR_EVAL);
	VALUE(eval, ZEND_EVAL);
	VALUE(include, ZEND_INCLUDE);
	VALUE(include_once, ZEND_INCLUDE_ONCE);
	VALUE(require, ZEND_REQUIRE);
	VALUE(require_once, ZEND_REQUIRE_ONCE);
}

int main(void)
{
	offsets();
	constants();
}
