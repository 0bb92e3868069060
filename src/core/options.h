/* Training options: their names, ranges and each method's defaults. */
#ifndef MDRIFT_CORE_OPTIONS_H
#define MDRIFT_CORE_OPTIONS_H

#include "core/string_list.h"

#define MAX_HIDDEN_LAYERS 8
#define MAX_LAYER_WIDTH 8192

/* Models store these numbers: add at the end. */
typedef enum Method {
    METHOD_AUTO,
    METHOD_CADE,
    METHOD_HCC,
    METHOD_TREES,
    METHOD_DREAM,
    METHOD_NOVELTY,
    METHOD_COUNT
} Method;

typedef struct Widths {
    uint32_t count;
    uint32_t width[MAX_HIDDEN_LAYERS];
} Widths;

/* docs/options.md says what each means. A zeroed Options has none given. */
typedef struct Options {
    uint64_t given; /* a bit for each entry of option_specs that the user set */
    uint32_t method;
    uint32_t seed;
    uint32_t threads;

    uint32_t epochs;
    uint32_t warm_epochs;
    Widths hidden;
    uint32_t batch_size;
    double learning_rate;
    double warm_learning_rate;
    double input_dropout;
    double margin;
    double contrast_weight;
    double classifier_weight;
    uint32_t neighbors;

    uint32_t trees;
    uint32_t tree_depth;
    double tree_rate;
    double tree_columns;
    uint32_t tree_rows;

    uint32_t max_features;
    uint32_t keep_vocabulary;
    uint32_t reference_rows;
    uint32_t calibration_rows;

    StringList reduce;
    uint32_t top_information_gain;
    uint32_t top_tree_importance;
    uint32_t tfidf;
    uint32_t nmf;
    StringList branches;

    StringList adapt; /* one name, or none */
    uint32_t adapt_rows;
    uint32_t adapt_parts;
    double adapt_weight;
    uint32_t replay;
    StringList behaviours; /* see adapt/behaviours.h */

    double drift_alpha;
    double threshold;
    double target_fpr; /* 0 when the threshold decides */

    StringList benign; /* one name, or none */
    StringList unknown_families;
    StringList feature_names;
    StringList columns;
} Options;

typedef enum OptionType {
    OPTION_METHOD,  /* uint32_t */
    OPTION_INTEGER, /* uint32_t */
    OPTION_FLAG,    /* uint32_t, 0 or 1 */
    OPTION_REAL,    /* double */
    OPTION_WIDTHS,  /* Widths */
    OPTION_NAME,    /* StringList of one */
    OPTION_NAMES,   /* StringList */
    OPTION_FACTS    /* StringList */
} OptionType;

typedef struct OptionSpec {
    const char *name;
    OptionType type;
    size_t offset;
    double least;
    double most;
    uint32_t methods; /* a bit for each method that uses it */
    bool adjustable;  /* can change without training again */
} OptionSpec;

extern const OptionSpec option_specs[];
extern const uint32_t option_count;
extern const char *const method_names[METHOD_COUNT];

/* NULL if there is no such option. */
const OptionSpec *option_find(const char *name);

/* The option's field, of the C type that its OptionType names. */
static inline void *option_field(const Options *options, const OptionSpec *spec) {
    return (char *)options + spec->offset;
}

static inline uint64_t option_bit(const OptionSpec *spec) {
    return (uint64_t)1 << (spec - option_specs);
}

bool option_given(const Options *options, const char *name);

/* Give a number or a name to an option, or append it to one that is a list. */
void option_add_number(Options *options, const OptionSpec *spec, double number);
void option_add_name(Options *options, const OptionSpec *spec, Span name);

/* Raise FAULT_OPTION, saying what the option takes. */
_Noreturn void option_refuse(const OptionSpec *spec);

/* Fill in the defaults of the method, and refuse options that it does not use. */
void options_resolve(Options *options);

/* The resolved options of a warm start: those given now, then those given for its start. */
Options options_inherit(const Options *given, const Options *start);

/* Change the options that need no training; refuse any other. */
void options_adjust(Options *options, const Options *changes);

void options_codec(Codec *codec, Options *options);

#endif
