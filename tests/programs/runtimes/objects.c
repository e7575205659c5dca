/* GLib's types, signals, main loop, threads and files, all released. With an argument, a callback
 * loses 777 bytes. */
#include <gio/gio.h>

static gpointer volatile sink;

static void in_thread(GTask *task, gpointer source, gpointer data, GCancellable *cancellable) {
    (void)source, (void)data, (void)cancellable;
    GFile *file = g_file_new_for_path("/");
    g_object_unref(g_file_query_info(file, "standard::*", 0, NULL, NULL));
    g_object_unref(file);
    g_task_return_boolean(task, TRUE);
}

static void finished(GObject *source, GAsyncResult *result, gpointer loop) {
    (void)source, (void)result;
    g_main_loop_quit(loop);
}

static void cancelled(GCancellable *cancellable, gpointer leaks) {
    (void)cancellable;
    sink = leaks ? g_malloc(777) : NULL;
    sink = NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    GCancellable *cancellable = g_cancellable_new();
    g_signal_connect(cancellable, "cancelled", G_CALLBACK(cancelled), argv[1]);
    GTask *task = g_task_new(NULL, NULL, finished, loop);
    g_task_run_in_thread(task, in_thread);
    g_object_unref(task);
    g_main_loop_run(loop);
    g_cancellable_cancel(cancellable);
    g_object_unref(cancellable);
    g_main_loop_unref(loop);
    g_print("%s %s\n", g_get_user_name(), g_quark_to_string(g_quark_from_string("quark")));
}
