/* GLib's slices: objects, lists and tables. */
#include <glib-object.h>

#include "common.h"

static GList *kept;

static void objects(void) {
    for (int i = 0; i < 1000; i++)
        use(g_object_new(G_TYPE_OBJECT, NULL));
}

static void work(gpointer number, gpointer queue) {
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_object_unref);
    GSList *list = NULL;
    for (int i = 0; i < 200; i++) {
        g_hash_table_insert(table, g_strdup_printf("%d", i), g_object_new(G_TYPE_OBJECT, NULL));
        list = g_slist_prepend(list, number);
    }
    g_hash_table_unref(table);
    g_async_queue_push(queue, list);
}

static gboolean quit(gpointer loop) {
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static void sound(void) {
    GAsyncQueue *queue = g_async_queue_new();
    GThreadPool *pool = g_thread_pool_new(work, queue, 4, TRUE, NULL);
    for (int i = 1; i <= 20; i++)
        g_thread_pool_push(pool, GINT_TO_POINTER(i), NULL);
    for (int i = 0; i < 20; i++)
        g_slist_free(g_async_queue_pop(queue));
    g_thread_pool_free(pool, FALSE, TRUE);
    g_async_queue_unref(queue);
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    g_idle_add(quit, loop);
    g_main_loop_run(loop);
    g_main_loop_unref(loop);
    for (int i = 0; i < 100; i++)
        kept = g_list_prepend(kept, g_object_new(G_TYPE_OBJECT, NULL));
}

static void has_pool(void) {
    printf("%d\n", !GLIB_CHECK_VERSION(2, 76, 0) && glib_check_version(2, 76, 0));
}

int main(int argc, char **argv) {
    MODE(objects);
    MODE(sound);
    MODE(has_pool);
    return 2;
}
