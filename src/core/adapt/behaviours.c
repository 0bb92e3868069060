#include "core/adapt/behaviours.h"

#include <string.h>

static const char *part_of(const StringList *facts, uint32_t fact, uint32_t part) {
    return string_at(facts, fact * FACT_STRINGS + part);
}

/* Where the name is, or belongs. */
static uint32_t place_of(const Behaviours *behaviours, const char *name) {
    uint32_t place = 0;

    while (place < behaviours->count && strcmp(behaviours->name[place], name) < 0)
        place++;
    return place;
}

static void list_names(Behaviours *behaviours, const StringList *facts, uint32_t width) {
    for (uint32_t fact = 0; fact < facts->count / FACT_STRINGS; fact++) {
        const char *name = part_of(facts, fact, FACT_BEHAVIOUR);
        uint32_t place = place_of(behaviours, name);

        md_check_interrupts();
        if (place < behaviours->count && strcmp(behaviours->name[place], name) == 0)
            continue;
        if (behaviours->count == MAX_BEHAVIOURS)
            md_raise(FAULT_LIMIT, "Keep those that tell families apart.",
                     "there are more than %d behaviours", MAX_BEHAVIOURS);
        if (behaviours->count == width)
            md_raise(FAULT_OPTION, "Raise the last width of the option \"hidden\".",
                     "there are more behaviours than the embedding's %u units", width);
        for (uint32_t k = behaviours->count++; k > place; k--)
            behaviours->name[k] = behaviours->name[k - 1];
        behaviours->name[place] = name;
    }
}

Behaviours *behaviours_of(const Model *model) {
    const StringList *facts = &model->options.behaviours;
    Behaviours *behaviours = MD_NEW(Behaviours, 1);
    const char *family = "";
    uint32_t class_index = MD_NONE;
    bool any = false;

    list_names(behaviours, facts, embedding_width(model));
    behaviours->answer = MD_NEW(char, (size_t)class_count(&model->classes) * behaviours->count);
    for (uint32_t fact = 0; fact < facts->count / FACT_STRINGS; fact++) {
        const char *name = part_of(facts, fact, FACT_BEHAVIOUR);
        char given = *part_of(facts, fact, FACT_ANSWER);

        md_check_interrupts();
        if (strcmp(family, part_of(facts, fact, FACT_FAMILY)) != 0) {
            family = part_of(facts, fact, FACT_FAMILY);
            class_index = *family ? string_list_find(&model->classes.name, family) : MD_NONE;
        }
        if (class_index == MD_NONE || given == ANSWER_UNKNOWN)
            continue;

        char *answer =
            &behaviours
                 ->answer[(size_t)class_index * behaviours->count + place_of(behaviours, name)];

        if (*answer != ANSWER_UNKNOWN && *answer != given)
            md_raise(FAULT_OPTION, "Give each family once.",
                     "family \"%.200s\" both has and lacks the behaviour \"%.200s\"", family, name);
        *answer = given;
        any = true;
    }
    if (behaviours->count > 0 && !any)
        md_raise(FAULT_OPTION, "Spell the families as the labels do.",
                 "option \"behaviours\" says nothing of any labelled family");
    return behaviours;
}

const Behaviours *scorer_behaviours(Scorer *scorer) {
    if (!scorer->behaviours) {
        void *previous = scorer_begin_part(scorer);

        scorer->behaviours = behaviours_of(scorer->model);
        scorer_end_part(scorer, previous);
    }
    return scorer->behaviours;
}
