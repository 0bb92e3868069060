#include "core/options.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/adapt/pool.h"
#include "core/reduce/reduction.h"
#include "core/threads.h"

#define BIT(method) (1U << (method))
#define ALL (BIT(METHOD_COUNT) - 1)
#define NETWORKS (ALL & ~BIT(METHOD_TREES))
#define CLASSIFIERS (NETWORKS & ~BIT(METHOD_NOVELTY))
#define FORESTS (BIT(METHOD_AUTO) | BIT(METHOD_TREES))
#define PUBLISHED (BIT(METHOD_CADE) | BIT(METHOD_HCC))
#define OPTION(field, kind, ...)                                                                   \
    { #field, OPTION_##kind, offsetof(Options, field), __VA_ARGS__ }

const char *const method_names[METHOD_COUNT] = {"auto", "cade", "hcc", "trees", "dream", "novelty"};

const OptionSpec option_specs[] = {
    OPTION(method, METHOD, 0, METHOD_COUNT - 1, ALL, false),
    OPTION(seed, INTEGER, 0, INT32_MAX, ALL, false),
    OPTION(threads, INTEGER, 1, MAX_THREADS, ALL, false),
    OPTION(epochs, INTEGER, 1, 100000, NETWORKS, false),
    OPTION(warm_epochs, INTEGER, 1, 100000, NETWORKS, false),
    OPTION(hidden, WIDTHS, 1, MAX_LAYER_WIDTH, NETWORKS, false),
    OPTION(batch_size, INTEGER, 4, 8192, NETWORKS, false),
    OPTION(learning_rate, REAL, 1e-12, 1e30, NETWORKS, false),
    OPTION(warm_learning_rate, REAL, 1e-12, 1e30, NETWORKS, false),
    OPTION(input_dropout, REAL, 0, 0.9, NETWORKS, false),
    OPTION(margin, REAL, 1e-6, 1e6, CLASSIFIERS, false),
    OPTION(contrast_weight, REAL, 0, 1e6, CLASSIFIERS, false),
    OPTION(classifier_weight, REAL, 1e-6, 1e6, CLASSIFIERS, false),
    OPTION(neighbors, INTEGER, 1, 1000000, PUBLISHED, false),
    OPTION(trees, INTEGER, 1, 10000, FORESTS, false),
    OPTION(tree_depth, INTEGER, 1, 16, FORESTS, false),
    OPTION(tree_rate, REAL, 1e-4, 1, FORESTS, false),
    OPTION(tree_columns, REAL, 1e-3, 1, FORESTS, false),
    OPTION(tree_rows, INTEGER, 2, INT32_MAX, FORESTS, false),
    OPTION(max_features, INTEGER, 1, 1000000, ALL, false),
    OPTION(reduce, NAMES, 0, 0, ALL, false),
    OPTION(top_information_gain, INTEGER, 0, 1000000, ALL, false),
    OPTION(top_tree_importance, INTEGER, 0, 1000000, ALL, false),
    OPTION(tfidf, FLAG, 0, 1, ALL, false),
    OPTION(nmf, INTEGER, 0, MAX_COMPONENTS, ALL, false),
    OPTION(branches, NAMES, 0, 0, ALL, false),
    OPTION(adapt, NAME, 0, 0, BIT(METHOD_AUTO), false),
    OPTION(adapt_rows, INTEGER, 1, 10000000, BIT(METHOD_AUTO), false),
    OPTION(adapt_parts, INTEGER, 1, 100, BIT(METHOD_AUTO), false),
    OPTION(adapt_weight, REAL, 0, 1000, BIT(METHOD_AUTO), false),
    OPTION(replay, FLAG, 0, 1, BIT(METHOD_AUTO), false),
    OPTION(behaviours, FACTS, 0, 0, BIT(METHOD_DREAM), false),
    OPTION(reference_rows, INTEGER, 1, 1000000, ALL, false),
    OPTION(calibration_rows, INTEGER, 0, 1000000, ALL, false),
    OPTION(drift_alpha, REAL, 1e-6, 0.999999, ALL, true),
    OPTION(threshold, REAL, 1e-9, 0.999999999, ALL, true),
    OPTION(target_fpr, REAL, 1e-6, 0.999999, ALL, true),
    OPTION(benign, NAME, 0, 0, ALL, false),
    OPTION(unknown_families, NAMES, 0, 0, ALL, false),
    OPTION(feature_names, NAMES, 0, 0, ALL, false),
    OPTION(columns, NAMES, 0, 0, ALL, false),
    OPTION(keep_vocabulary, FLAG, 0, 1, ALL, false),
};

const uint32_t option_count = MD_LENGTH(option_specs);
_Static_assert(MD_LENGTH(option_specs) <= 64, "Options.given has a bit for each option");

#define COMMON_DEFAULTS                                                                            \
    .threads = 1, .max_features = 20000, .reference_rows = 8192, .calibration_rows = 1000,         \
    .drift_alpha = 0.05, .threshold = 0.5, .margin = 10, .classifier_weight = 100,                 \
    .neighbors = 1023

/* Selection affords more candidates than a model has columns, and the best are often rare. */
#define SELECTION_CANDIDATES 200000

/* Epochs of 0 leave the length of training to the recipe. */
static const Options method_defaults[METHOD_COUNT] = {
    [METHOD_AUTO] = {COMMON_DEFAULTS, .hidden = {2, {256, 64}}, .batch_size = 256,
                     .learning_rate = 2e-3, .warm_learning_rate = 1e-3, .input_dropout = 0.2,
                     .contrast_weight = 1, .trees = 200, .tree_depth = 6, .tree_rate = 0.2,
                     .tree_columns = 0.5, .tree_rows = 2000000, .adapt_rows = 20000,
                     .adapt_parts = 10, .adapt_weight = 1},
    [METHOD_CADE] = {COMMON_DEFAULTS, .epochs = 250, .hidden = {3, {512, 128, 32}},
                     .batch_size = 64, .learning_rate = 1e-4, .warm_learning_rate = 1e-4,
                     .contrast_weight = 0.1},
    [METHOD_HCC] = {COMMON_DEFAULTS, .epochs = 250, .hidden = {4, {512, 384, 256, 128}},
                    .batch_size = 1024, .learning_rate = 3e-3, .warm_learning_rate = 1.5e-4,
                    .contrast_weight = 1},
    [METHOD_TREES] = {COMMON_DEFAULTS, .trees = 200, .tree_depth = 6, .tree_rate = 0.2,
                      .tree_columns = 0.5, .tree_rows = 2000000},
    [METHOD_DREAM] = {COMMON_DEFAULTS, .hidden = {2, {128, 32}}, .batch_size = 64,
                      .learning_rate = 2e-3, .warm_learning_rate = 1e-3, .input_dropout = 0.2,
                      .contrast_weight = 1},
    [METHOD_NOVELTY] = {COMMON_DEFAULTS, .hidden = {2, {128, 32}}, .batch_size = 256,
                        .learning_rate = 2e-3, .warm_learning_rate = 1e-3, .input_dropout = 0.5},
};

static const size_t field_sizes[] = {
    [OPTION_METHOD] = sizeof(uint32_t), [OPTION_INTEGER] = sizeof(uint32_t),
    [OPTION_REAL] = sizeof(double),     [OPTION_WIDTHS] = sizeof(Widths),
    [OPTION_NAME] = sizeof(StringList), [OPTION_NAMES] = sizeof(StringList),
    [OPTION_FLAG] = sizeof(uint32_t),   [OPTION_FACTS] = sizeof(StringList),
};

const OptionSpec *option_find(const char *name) {
    for (uint32_t i = 0; i < option_count; i++)
        if (strcmp(option_specs[i].name, name) == 0)
            return &option_specs[i];
    return NULL;
}

bool option_given(const Options *options, const char *name) {
    return options->given & option_bit(option_find(name));
}

void option_refuse(const OptionSpec *spec) {
    const char *hint = "docs/options.md lists every option.";

    switch (spec->type) {
    case OPTION_METHOD:
        md_raise(FAULT_OPTION, hint,
                 "option \"%s\" must be \"auto\", \"cade\", \"hcc\", \"trees\", \"dream\" or "
                 "\"novelty\"",
                 spec->name);
    case OPTION_INTEGER:
    case OPTION_REAL:
        md_raise(FAULT_OPTION, hint, "option \"%s\" must be %s from %.10g to %.10g", spec->name,
                 spec->type == OPTION_REAL ? "a number" : "an integer", spec->least, spec->most);
    case OPTION_FACTS:
        md_raise(FAULT_OPTION, "For example: [{\"family\": \"kmin\", \"sends_sms\": true}].",
                 "option \"%s\" must be an array of objects, each with a string \"family\" and "
                 "otherwise booleans or nulls",
                 spec->name);
    case OPTION_FLAG:
        md_raise(FAULT_OPTION, hint, "option \"%s\" must be true or false", spec->name);
    case OPTION_WIDTHS:
        md_raise(FAULT_OPTION, hint,
                 "option \"%s\" must be an array of 1 to %d integers from 1 to %d", spec->name,
                 MAX_HIDDEN_LAYERS, MAX_LAYER_WIDTH);
    default:
        md_raise(FAULT_OPTION, hint, "option \"%s\" must be %s", spec->name,
                 spec->type == OPTION_NAME ? "a string" : "an array of strings");
    }
}

static bool in_range(const OptionSpec *spec, double number) {
    return number >= spec->least && number <= spec->most;
}

void option_add_number(Options *options, const OptionSpec *spec, double number) {
    void *field = option_field(options, spec);
    bool whole = number == floor(number) && in_range(spec, number);
    Widths *widths = field;

    if (spec->type == OPTION_REAL && in_range(spec, number))
        *(double *)field = number;
    else if ((spec->type == OPTION_INTEGER || spec->type == OPTION_FLAG) && whole)
        *(uint32_t *)field = (uint32_t)number;
    else if (spec->type == OPTION_WIDTHS && whole && widths->count < MAX_HIDDEN_LAYERS)
        widths->width[widths->count++] = (uint32_t)number;
    else
        option_refuse(spec);
    options->given |= option_bit(spec);
}

void option_add_name(Options *options, const OptionSpec *spec, Span name) {
    options->given |= option_bit(spec);
    if (spec->type == OPTION_NAME || spec->type == OPTION_NAMES) {
        string_list_add(option_field(options, spec), name);
        return;
    }
    for (uint32_t method = 0; spec->type == OPTION_METHOD && method < METHOD_COUNT; method++)
        if (strlen(method_names[method]) == name.length &&
            strncasecmp(method_names[method], name.start, name.length) == 0) {
            options->method = method;
            return;
        }
    option_refuse(spec);
}

static void copy_field(Options *out, const Options *source, const OptionSpec *spec) {
    memcpy(option_field(out, spec), option_field(source, spec), field_sizes[spec->type]);
}

void options_resolve(Options *options) {
    for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++) {
        if (!(options->given & option_bit(spec)) && spec->type != OPTION_METHOD)
            copy_field(options, &method_defaults[options->method], spec);
        else if (!(spec->methods & BIT(options->method)))
            md_raise(FAULT_OPTION, "Leave the option out, or choose another method.",
                     "method \"%s\" has no option \"%s\"", method_names[options->method],
                     spec->name);
    }
    if (option_given(options, "threshold") && option_given(options, "target_fpr"))
        md_raise(FAULT_OPTION, "Give one of them.",
                 "options \"threshold\" and \"target_fpr\" both set the verdict's cut");
    if (options->top_information_gain + options->top_tree_importance > 0 &&
        !option_given(options, "max_features"))
        options->max_features = SELECTION_CANDIDATES;
    if (options->hidden.count == 0 && options->method != METHOD_TREES)
        option_refuse(option_find("hidden"));
    if (options->replay && (options->tfidf || options->nmf > 0 || options->branches.count > 0))
        md_raise(FAULT_OPTION, "Rows cannot be generated from what these leave of them.",
                 "option \"replay\" does not go with \"tfidf\", \"nmf\" or \"branches\"");

    /* Guessing again in parts multiplies the false alarms (docs/adaptation.md). */
    if (adaptation_of(options) != ADAPT_NONE && !option_given(options, "adapt_parts") &&
        strcmp(string_at(&options->adapt, 0), "auto") == 0)
        options->adapt_parts = 1;
}

/* Lay the given options of `top` over `options`. One way to cut the verdict replaces the other. */
static void overlay(Options *options, const Options *top) {
    uint64_t cuts = option_bit(option_find("threshold")) | option_bit(option_find("target_fpr"));

    if (top->given & cuts)
        options->given &= ~cuts;
    for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++)
        if (top->given & option_bit(spec))
            copy_field(options, top, spec);
    options->given |= top->given;
}

/* To a warm start, "epochs" means its own epochs, not those of the first training. */
static void redirect_to_warm(Options *options, const char *cold_name, const char *warm_name) {
    const OptionSpec *cold = option_find(cold_name);
    const OptionSpec *warm = option_find(warm_name);

    if (!option_given(options, cold_name) || option_given(options, warm_name))
        return;
    memcpy(option_field(options, warm), option_field(options, cold), field_sizes[cold->type]);
    options->given |= option_bit(warm);
}

Options options_inherit(const Options *given, const Options *start) {
    Options options = *start;
    Options top = *given;

    /* Another method keeps only the options that mean the same to all. */
    if (option_given(given, "method") && given->method != start->method)
        for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++)
            if (spec->methods != ALL)
                options.given &= ~option_bit(spec);
    redirect_to_warm(&top, "epochs", "warm_epochs");
    redirect_to_warm(&top, "learning_rate", "warm_learning_rate");
    overlay(&options, &top);
    options_resolve(&options);
    return options;
}

void options_adjust(Options *options, const Options *changes) {
    Options resolved = *options;

    for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++)
        if (!spec->adjustable && changes->given & option_bit(spec))
            md_raise(FAULT_OPTION, "Only drift_alpha, threshold and target_fpr can.",
                     "option \"%s\" cannot change without training again", spec->name);
    overlay(&resolved, changes);
    options->given = resolved.given;
    options_resolve(&resolved);
    for (const OptionSpec *spec = option_specs; spec < option_specs + option_count; spec++)
        if (spec->adjustable)
            copy_field(options, &resolved, spec);
}

/* Zero stands for an option that was neither given nor used. */
static void field_codec(Codec *codec, const OptionSpec *spec, void *field, bool given) {
    Widths *widths = field;
    double number;

    switch (spec->type) {
    case OPTION_WIDTHS:
        codec_count(codec, &widths->count, MAX_HIDDEN_LAYERS, spec->name);
        for (uint32_t i = 0; i < widths->count; i++) {
            CODEC_VALUE(codec, widths->width[i]);
            codec_require(codec, in_range(spec, widths->width[i]), spec->name);
        }
        return;
    case OPTION_NAME:
    case OPTION_NAMES:
    case OPTION_FACTS:
        string_list_codec(codec, field);
        return;
    default:
        codec_bytes(codec, field, field_sizes[spec->type]);
        number = spec->type == OPTION_REAL ? *(double *)field : *(uint32_t *)field;
        codec_require(codec, in_range(spec, number) || (number == 0 && !given), spec->name);
    }
}

/* Options are stored by name, so adding one does not change the format. */
void options_codec(Codec *codec, Options *options) {
    StringList names = {0};

    for (uint32_t i = 0; !codec->reading && i < option_count; i++)
        string_list_add(&names, span_of(option_specs[i].name));
    string_list_codec(codec, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        const OptionSpec *spec = option_find(string_at(&names, i));

        codec_require(codec, spec != NULL, "option name");

        bool given = options->given & option_bit(spec);

        codec_flag(codec, &given);
        options->given |= given ? option_bit(spec) : 0;
        field_codec(codec, spec, option_field(options, spec), given);
    }
}
