/* An extension for ruby that defines a class, and loses ten blocks of 777 bytes. */
#include <ruby.h>

static void *volatile sink;

static VALUE itself(VALUE self) {
    return self;
}

void Init_extension(void) {
    rb_define_method(rb_define_class("Kept", rb_cObject), "same", itself, 0);
    for (int i = 0; i < 10; i++)
        sink = ruby_xmalloc(777);
    sink = NULL;
}
