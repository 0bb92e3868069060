/*
 * Numbers that arrive as text, as they do from a CSV file loaded into text columns. Each distinct
 * text is then a category of its own: the model works, but badly, so the user has to be told.
 */
#ifndef MDRIFT_PG_NUMBERS_AS_TEXT_H
#define MDRIFT_PG_NUMBERS_AS_TEXT_H

#include "core/vocabulary.h"

/* Codes such as ports may be text on purpose, so this is only a warning. */
void warn_of_numbers_as_text(const Corpus *corpus);

/* Raise if a text field holds a number that the model knows as a number. `key` is its name's. */
void refuse_number_as_text(const Vocabulary *vocabulary, Span name, uint64 key, Span text);

#endif
