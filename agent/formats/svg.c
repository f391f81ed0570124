// A flame graph as a picture without scripts, for documents and tickets. Frames have tooltips.
#include "agent/formats/diff.h"

#include <math.h>
#include <string.h>

#include "agent/formats/number.h"
#include "agent/profile/quality.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW = 17,
    HEAD = 76,
    LETTER_TENTHS = 67 // of a pixel, for 11px monospace
};

#define NARROWEST_PX 0.2

struct colour {
    const char *name;
    const char *fill;
};

// They stay apart with the common kinds of colour blindness.
static const struct colour colours[FRAME_KIND_COUNT] = {
    [FRAME_INTERPRETED] = {"interpreted", "#c6dff5"},
    [FRAME_C1] = {"C1", "#9cc8ee"},
    [FRAME_C2] = {"C2", "#6cb0e8"},
    [FRAME_INLINED] = {"inlined Java", "#8fd6e0"},
    [FRAME_JAVA] = {"Java", "#6cb0e8"},
    [FRAME_NATIVE] = {"native", "#f3a83c"},
    [FRAME_NATIVE_INLINED] = {"inlined native", "#f8cd8b"},
    [FRAME_JVM] = {"JVM", "#e9df6e"},
    [FRAME_STUB] = {"stub", "#cfc9a0"},
    [FRAME_KERNEL] = {"kernel", "#d9a0c6"},
    [FRAME_MARKER] = {"gap", "#ee8a70"},
    [FRAME_DETAIL] = {"class", "#7fcfae"},
    [FRAME_THREAD] = {NULL, "#d5d8dc"},
};
static const struct colour changes[] = {
    {"more", "#f0783c"}, {"less", "#3c96e6"}, {"same or noise", "#e4e4e4"}};

struct box {
    double x;
    double width; // 0 if it is not drawn
    uint32_t depth;
};

struct picture {
    const struct profile *profile;
    const struct format_options *options;
    const struct view *view;
    const struct comparison *comparison; // NULL for a plain graph
    enum profile_unit unit;
    struct box *boxes;
    uint32_t rows;
};

static void add_escaped(struct buffer *out, const char *text, size_t size) {
    for (const unsigned char *at = (const unsigned char *)text, *end = at + size; at < end; at++) {
        if (*at == '<' || *at == '>' || *at == '&')
            buffer_add_text(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
        else if (at >= (const unsigned char *)text + 2 && at[-2] == 0xef && at[-1] == 0xbf &&
                 *at >= 0xbe)
            buffer_add_byte(out, 0xbd); // XML has no U+FFFE or U+FFFF
        else
            buffer_add_byte(out, *at < ' ' ? ' ' : *at);
    }
}

// Appends as much of `text` as fits.
static void add_fitting(struct buffer *out, const char *text, size_t letters) {
    size_t size = 0;
    size_t cut = 0;
    size_t seen = 0;
    for (; text[size]; size++) {
        uint8_t byte = (uint8_t)text[size];
        if ((byte & 0xc0) == 0x80)
            continue;
        cut = seen < letters ? size : cut;
        seen += byte >= 0xe3 ? 2 : 1; // East Asian letters and emoji are wide
    }
    add_escaped(out, text, seen > letters ? cut : size);
    buffer_add_text(out, seen > letters ? "\u2026" : "");
}

// In a comparison a frame is as wide as its two means together, so that what vanished shows too.
static double size_of(const struct picture *picture, uint32_t id) {
    const struct comparison *comparison = picture->comparison;
    if (comparison)
        return comparison_mean(comparison, &comparison->nodes[id].total, SIDE_BEFORE) +
               comparison_mean(comparison, &comparison->nodes[id].total, SIDE_AFTER);
    const struct view_node *nodes = picture->view->nodes.items;
    return (double)(nodes[0].total_weight ? nodes[id].total_weight : nodes[id].total);
}

static bool lay_out(struct picture *picture) {
    AUTO_FREE struct view_links *links = view_link(picture->view);
    if (!links || !(picture->boxes = calloc(picture->view->nodes.count, sizeof *picture->boxes)))
        return false;
    double whole = WIDTH - 2 * MARGIN;
    double scale = size_of(picture, 0) > 0 ? whole / size_of(picture, 0) : 0;
    double narrowest = MAX(NARROWEST_PX, whole * picture->options->min_width_percent / 100);
    picture->boxes[0] = (struct box){MARGIN, whole, 0};
    for (uint32_t id = 0; id < picture->view->nodes.count; id++) {
        const struct box *box = &picture->boxes[id];
        if (box->width == 0)
            continue;
        picture->rows = MAX(picture->rows, box->depth + 1);
        double x = box->x;
        for (uint32_t child = links[id].first_child; child; child = links[child].next_sibling) {
            double width = size_of(picture, child) * scale;
            picture->boxes[child] = (struct box){x, width >= narrowest ? width : 0, box->depth + 1};
            x += width;
        }
    }
    return true;
}

static void add_amounts(struct buffer *out, const struct picture *picture, uint32_t id) {
    const struct comparison *comparison = picture->comparison;
    if (comparison) {
        const struct comparison_sums *total = &comparison->nodes[id].total;
        buffer_printf(
            out, "%s before, %s after%s",
            number_amount(comparison_mean(comparison, total, SIDE_BEFORE), picture->unit).text,
            number_amount(comparison_mean(comparison, total, SIDE_AFTER), picture->unit).text,
            comparison_is_noise(comparison, total) ? ", within the noise" : "");
        return;
    }
    const struct view_node *node = &picture->view->nodes.items[id];
    buffer_printf(out, "%s samples",
                  number_per_run(node->total, profile_runs(picture->profile)).text);
    if (picture->unit != UNIT_EVENTS || node->total_weight != node->total)
        buffer_printf(out, ", %s",
                      number_amount((double)node->total_weight /
                                        (double)number_weight_runs(picture->profile, picture->unit),
                                    picture->unit)
                          .text);
    if (id)
        buffer_printf(out, ", %s%%",
                      number_percent(size_of(picture, id), size_of(picture, 0), 2).text);
}

static void add_fill(struct buffer *out, const struct picture *picture, uint32_t id) {
    const struct comparison *comparison = picture->comparison;
    if (!comparison) {
        buffer_printf(out, " fill=\"%s\"", colours[picture->view->nodes.items[id].kind].fill);
        return;
    }
    double change = comparison_change(comparison, &comparison->nodes[id].total);
    if (change == 0 || comparison_is_noise(comparison, &comparison->nodes[id].total))
        buffer_printf(out, " fill=\"%s\"", changes[2].fill);
    else
        buffer_printf(
            out, " fill=\"%s\" fill-opacity=\"%s\"", changes[change < 0].fill,
            number_fixed(0.15 + 0.85 * sqrt(fabs(change) / size_of(picture, id)), 2).text);
}

static void add_frame(struct buffer *out, const struct picture *picture, uint32_t id) {
    const struct box *box = &picture->boxes[id];
    const char *name = id ? view_label(picture->view, &picture->view->nodes.items[id]) : "all";
    bool hangs = picture->options->inverted != picture->options->view.reverse;
    uint32_t y = HEAD + ROW * (hangs ? box->depth : picture->rows - 1 - box->depth);
    buffer_add_text(out, "<g><title>");
    add_escaped(out, name, strlen(name));
    buffer_add_text(out, " (");
    add_amounts(out, picture, id);
    buffer_printf(out, ")</title><rect x=\"%s\" y=\"%u\" width=\"%s\" height=\"%d\"",
                  number_fixed(box->x, 1).text, y,
                  number_fixed(box->width - (box->width > 3 ? 0.6 : 0), 1).text, ROW - 1);
    add_fill(out, picture, id);
    buffer_add_text(out, "/>");
    if (box->width > 26) {
        size_t letters = (size_t)(box->width - 5) * 10 / LETTER_TENTHS;
        // A package goes first, since the class and the method say more.
        const char *slash = frame_kind_is_java(picture->view->nodes.items[id].kind)
                                ? memrchr(name, '/', strcspn(name, "("))
                                : NULL;
        buffer_printf(out, "<text x=\"%s\" y=\"%u\">", number_fixed(box->x + 3, 1).text, y + 12);
        add_fitting(out, slash && strlen(name) > letters ? slash + 1 : name, letters);
        buffer_add_text(out, "</text>");
    }
    buffer_add_text(out, "</g>\n");
}

static void add_legend(struct buffer *out, const struct picture *picture) {
    bool is_used[FRAME_KIND_COUNT] = {0};
    VEC_EACH (node, &picture->view->nodes)
        is_used[node->kind] = true;
    size_t x = MARGIN;
    for (size_t i = 0; i < (picture->comparison ? ARRAY_LEN(changes) : ARRAY_LEN(colours)); i++) {
        const struct colour *colour = picture->comparison ? &changes[i] : &colours[i];
        if (!colour->name || !(picture->comparison || is_used[i]))
            continue;
        buffer_printf(out,
                      "<rect x=\"%zu\" y=\"53\" width=\"11\" height=\"11\" fill=\"%s\"/><text "
                      "x=\"%zu\" y=\"63\">%s</text>\n",
                      x, colour->fill, x + 15, colour->name);
        x += 28 + strlen(colour->name) * LETTER_TENTHS / 10;
    }
}

static bool add_head(struct buffer *out, const struct picture *picture) {
    const struct profile *profile = picture->profile;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_QUALITY struct quality quality = {0};
    if (!quality_init(&quality, profile, picture->view->event))
        return false;
    uint32_t height = HEAD + ROW * picture->rows + MARGIN;
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" "
                  "font-family=\"monospace\" font-size=\"11\" fill=\"#16191d\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"24\" font-family=\"sans-serif\" font-size=\"17\">",
                  WIDTH, height, WIDTH, height, MARGIN);
    format_add_title(&text, profile, picture->view->event, picture->options);
    add_escaped(out, text.data, text.size);
    text.size = 0;
    buffer_printf(&text, "%s%s", profile_text(profile, profile->command),
                  profile->command ? ": " : "");
    add_amounts(&text, picture, 0);
    if (quality.total > 0)
        buffer_printf(&text, "; %s%% whole stacks",
                      number_fixed(quality_percent(&quality, quality.whole), 1).text);
    VEC_EACH (note, &profile->notes)
        buffer_printf(&text, "; %s", profile_text(profile, *note));
    buffer_printf(out, "</text>\n<text x=\"%d\" y=\"43\"><title>", MARGIN);
    add_escaped(out, text.data, text.size);
    buffer_add_text(out, "</title>");
    add_fitting(out, buffer_text(&text), (WIDTH - 2 * MARGIN) * 10 / LETTER_TENTHS);
    buffer_add_text(out, "</text>\n");
    add_legend(out, picture);
    return !text.failed;
}

static bool draw(struct buffer *out, struct picture picture) {
    picture.unit = number_event(picture.profile, picture.view->event).unit;
    bool is_done = lay_out(&picture) && add_head(out, &picture);
    for (uint32_t id = 0; is_done && id < picture.view->nodes.count; id++)
        if (picture.boxes[id].width > 0)
            add_frame(out, &picture, id);
    buffer_add_text(out, "</svg>\n");
    free(picture.boxes);
    return is_done && !out->failed;
}

bool svg_render(struct buffer *out, const struct profile *profile,
                const struct format_options *options) {
    AUTO_VIEW struct view view = {0};
    return view_init(&view, profile, &options->view) &&
           draw(out, (struct picture){profile, options, &view});
}

bool diff_render_svg(struct buffer *out, const struct profile *profile,
                     const struct format_options *options) {
    AUTO_COMPARISON struct comparison comparison = {0};
    return comparison_init(&comparison, profile, &options->view, true) &&
           draw(out, (struct picture){profile, options, &comparison.view, &comparison});
}
