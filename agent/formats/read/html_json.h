// Finds things in the JSON of one of our pages, in place. Only what html.c writes is understood,
// so numbers are integers.
#pragma once

#include "native/base/buffer.h"
#include "native/base/cursor.h"

// Each takes one value from the cursor, and sets its `failed` if something else is there.

// Returns the value's text.
struct cursor html_json_skip(struct cursor *json);
int64_t html_json_integer(struct cursor *json);
// Replaces what `text` holds.
void html_json_string(struct cursor *json, struct buffer *text);

// Steps into an array or object, whose `brackets` are "[]" or "{}", or to its next item. Returns
// false at its end and after a failure.
bool html_json_next(struct cursor *json, const char *brackets, bool is_first);
// Takes the name of an object's member, and the colon.
void html_json_name(struct cursor *json, struct buffer *name);
