/* Loses blocks of its own, and copies that the JVM made for it. Several of each, since the JVM's
 * stacks may keep the address of the last. */
#include <jni.h>
#include <stdlib.h>

static const void *volatile sink;

JNIEXPORT void JNICALL Java_Hello_lose(JNIEnv *env, jclass class, jstring text, jintArray numbers) {
    (void)class;
    for (int i = 0; i < 10; i++) {
        sink = malloc(777);
        sink = (*env)->GetStringUTFChars(env, text, NULL);
        sink = (*env)->GetIntArrayElements(env, numbers, NULL);
    }
    sink = NULL;
}
