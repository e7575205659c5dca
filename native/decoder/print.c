#include "print.h"

#include <time.h>

static PyObject *print_packet(struct printer *printer, struct run *run) {
    struct buffer out = printer->out;
    printer->out = (struct buffer){0};
    run_open_packet(run, &printer->decoder);
    (printer->style & STYLE_JSON ? json_packet : text_packet)(printer, run);
    PyObject *text = buffer_take(&printer->out);
    printer->out = out;
    return text;
}

static bool print_event(struct printer *printer, const struct source *event) {
    struct run *run = event->run;
    if (!run->cache &&
        !(run_cache_bytes(run, print_packet(printer, run)) && run_close(&printer->decoder)))
        return false;
    run_open_event(run, event->entry, &printer->decoder);
    (printer->style & STYLE_JSON ? json_event : text_event)(printer, event, run->cached);
    return !printer->out.failed && !printer->scratch.failed &&
           (!printer->decoder.fault || run_close(&printer->decoder));
}

static bool tell_loss(struct printer *printer, PyObject *on_loss, PyObject *loss) {
    PyObject *result =
        buffer_flush(&printer->out) ? PyObject_CallFunctionObjArgs(on_loss, loss, NULL) : NULL;
    Py_XDECREF(result);
    return result;
}

PyObject *print_events(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *sources, *on_loss;
    struct printer printer = {0};
    if (!PyArg_ParseTuple(args, "O!IOO", &PyTuple_Type, &sources, &printer.style,
                          &printer.out.write, &on_loss))
        return NULL;
    tzset();
    struct merge merge;
    const struct source *event;
    bool ok = merge_init(&merge, sources);
    for (enum merged found; ok && (found = merge_next(&merge, &event));)
        ok = found == MERGED_EVENT
                 ? print_event(&printer, event)
                 : found == MERGED_LOSS && tell_loss(&printer, on_loss, merge.loss);
    ok = ok && buffer_flush(&printer.out);
    merge_deinit(&merge);
    buffer_deinit(&printer.out);
    buffer_deinit(&printer.scratch);
    return ok ? Py_NewRef(Py_None) : NULL;
}
