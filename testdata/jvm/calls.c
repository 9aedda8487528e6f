// The native methods of the Java fixtures. Each calls back into its class.
#include <jni.h>

__attribute__((noinline)) static jlong call_back(JNIEnv *env, jclass class, jlong x) {
	jmethodID up = (*env)->GetStaticMethodID(env, class, "up", "(J)J");
	return (*env)->CallStaticLongMethod(env, class, up, x) + 1;
}

JNIEXPORT jlong JNICALL Java_Mixed_down(JNIEnv *env, jclass class, jlong x) { return call_back(env, class, x) + 1; }

JNIEXPORT jlong JNICALL Java_Blocked_down(JNIEnv *env, jclass class, jlong x) { return call_back(env, class, x) + 2; }

JNIEXPORT void JNICALL Java_Mixed_begin(JNIEnv *env, jclass class) {}
