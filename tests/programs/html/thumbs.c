/* A forking thumbnail service, with something for every part of the page:
 *
 *   thumbs: build_palette, then ─┬─ fork ─ worker (three)   spans; a cache that grows; two leaks
 *                                └─ popen ─ sh ─ gzip       and last, write_index
 *
 * The argument is how many pictures each worker makes. */
#include <forktail.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS 3
#define CACHED 12

struct picture {
    int side;
    unsigned char *pixels;
};

unsigned char *palette, *cache[CACHED];

static struct picture new_picture(int side) {
    return (struct picture){side, calloc(side, side)};
}

static int by_brightness(const void *a, const void *b) {
    return *(const unsigned char *)a - *(const unsigned char *)b;
}

static void build_palette(int colors) {
    palette = malloc(colors);
    for (int i = 0; i < colors; i++)
        palette[i] = rand();
    qsort(palette, colors, 1, by_brightness);
}

static int predict(int left, int above) {
    return abs(left - above) > 64 ? left : (left + above) / 2;
}

static void unfilter_row(unsigned char *row, const unsigned char *above, int side) {
    for (int x = 1; x < side; x++)
        row[x] = predict(row[x - 1], above[x]) + (x * 2654435761u >> 29);
}

static struct picture decode(int side) {
    FORKTAIL_SPAN(thumbs, decode);
    struct picture picture = new_picture(side);
    for (int y = 1; y < side; y++)
        unfilter_row(picture.pixels + y * side, picture.pixels + (y - 1) * side, side);
    return picture;
}

static double cubic(double x) {
    x = fabs(x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

static int blend(const struct picture *from, int x, int y) {
    double sum = 0, weights = 0;
    for (int tap = 0; tap < 16; tap++) {
        double weight = cubic(tap % 4 - 1.5) * cubic(tap / 4 - 1.5);
        sum += weight * from->pixels[(y + tap / 4) * from->side + x + tap % 4];
        weights += weight;
    }
    return fmin(fmax(sum / weights, 0), 255);
}

static struct picture resize(const struct picture *from) {
    FORKTAIL_SPAN(thumbs, resize);
    struct picture small = new_picture(from->side / 4);
    for (int y = 0; y < small.side; y++)
        for (int x = 0; x < small.side; x++)
            small.pixels[y * small.side + x] = blend(from, 4 * x, 4 * y);
    return small;
}

static void encode(struct picture *picture, FILE *out) {
    FORKTAIL_SPAN(thumbs, encode);
    int count = picture->side * picture->side;
    for (int i = 0; i < count; i++)
        fprintf(out, "%d ", picture->pixels[i]);
    qsort(picture->pixels, count, 1, by_brightness);
    fprintf(out, "\n# median %d\n", picture->pixels[count / 2]);
}

static int read_metadata(int number) {
    char *exif = malloc(24000);
    snprintf(exif, 24000, "picture %d", number);
    if (number % 3 == 2)
        return -1;
    free(exif);
    return 0;
}

static void serve(int number, FILE *out) {
    FORKTAIL_SPAN(thumbs, request, FT_I32(picture, number));
    if (read_metadata(number))
        FORKTAIL_LOG(warning, thumbs, bad_metadata, FT_I32(picture, number));
    struct picture large = decode(600 + rand() % 700), small = resize(&large);
    encode(&small, out);
    free(small.pixels);
    free(cache[number % CACHED]);
    cache[number % CACHED] = large.pixels;
}

static void run_worker(int seed, int pictures) {
    prctl(PR_SET_NAME, "worker");
    srand(seed);
    FILE *out = fopen("/dev/null", "w");
    char *greeting = malloc(300 + seed);
    fprintf(out, "worker at %p\n", (void *)greeting);
    greeting = NULL;
    for (int number = 0; number < pictures; number++) {
        serve(number, out);
        usleep(rand() % 60000);
    }
    exit(0);
}

static void write_index(int entries) {
    FILE *out = popen("gzip -1 >/dev/null", "w");
    for (int i = 0; i < entries; i++)
        fprintf(out, "%d %f\n", i, sqrt(i));
    pclose(out);
}

int main(int argc, char **argv) {
    int pictures = argc > 1 ? atoi(argv[1]) : 3;
    build_palette(400000 + 20000 * pictures);
    for (int i = 1; i <= WORKERS; i++) {
        if (fork() == 0)
            run_worker(i, pictures);
        FORKTAIL_COUNTER(thumbs, workers, i);
        usleep(10000 * pictures);
    }
    for (int left = WORKERS; wait(NULL) > 0;)
        FORKTAIL_COUNTER(thumbs, workers, --left);
    write_index(100000 + 8000 * pictures);
    return 0;
}
