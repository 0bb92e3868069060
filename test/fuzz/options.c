/*
 * Options as they come out of JSON: any number or string, for any option. Those that a training, a
 * warm start or configure accepts must be fit to store.
 */
#include <stdlib.h>

#include "core/options.h"
#include "fuzz.h"

/* Entries are an option's number, a kind, and the value. Any other number ends the list. */
static Options read_options(Codec *input) {
    Options options = {0};
    uint8_t head[2];

    while (input->at + sizeof(head) <= input->size) {
        CODEC_VALUE(input, head);
        if (head[0] >= option_count)
            break;

        const OptionSpec *spec = &option_specs[head[0]];
        double number = head[1] - 64;

        if (head[1] == UINT8_MAX)
            CODEC_VALUE(input, number);
        if (head[1] >= 64) {
            option_add_number(&options, spec, number);
            continue;
        }

        char *name = md_alloc(head[1] + 1U);

        codec_bytes(input, name, head[1]);
        option_add_name(&options, spec, span_of(name));
    }
    return options;
}

static void require_storable(Options *options) {
    if (RAISES(options_codec(&(Codec){.subject = "options"}, options)))
        abort();
}

void fuzz(Codec *input) {
    Options start = read_options(input);

    options_resolve(&start);
    require_storable(&start);

    Options given = read_options(input);
    Options warm = options_inherit(&given, &start);

    require_storable(&warm);
    given = read_options(input);
    options_adjust(&warm, &given);
    require_storable(&warm);
}
