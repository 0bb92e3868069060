/* Reading a row's fields as named features, as they would be read from to_jsonb of it. */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "core/fingerprint.h"
#include "pg/host.h"
#include "pg/numbers_as_text.h"
#include "pg/reader.h"

typedef struct Field {
    int attribute;
    Span name;
    uint64 key;
    Shape shape;
} Field;

/* Which fields of a row type to read, and how. */
typedef struct RowPlan {
    MemoryContext context;
    uint64 type_identity;
    uint64 columns_identity;
    TupleDesc descriptor;
    int count;
    Field *fields;
    Datum *values;
    bool *nulls;
} RowPlan;

static uint64 identity_of_columns(const StringList *columns) {
    if (!columns || columns->count == 0)
        return 0;
    return fingerprint_of_name((Span){columns->bytes, columns->offset[columns->count]});
}

static void plan_field(RowPlan *plan, int attribute, const char *name, const Span *outer,
                       int depth) {
    Oid type = TupleDescAttr(plan->descriptor, attribute)->atttypid;
    Field field = {attribute, span_of(name), 0, shape_of(type)};

    if (field.shape.form == FORM_UNSUPPORTED)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("feature \"%s\" cannot be of type %s", name_to_server(name),
                       format_type_be(type)),
                errhint("Leave the column out, or cast it to a number or to text."));
    if (outer)
        field.name = nested_name(*outer, field.name, depth);
    field.shape.owner = plan->context;
    field.key = fingerprint_of_name(field.name);
    plan->fields[plan->count++] = field;
}

static void plan_fields(RowPlan *plan, const StringList *columns, const Span *outer, int depth) {
    bool all = !columns || columns->count == 0;
    StringList *names = palloc0(sizeof(StringList));

    for (int a = 0; a < plan->descriptor->natts; a++) {
        Form_pg_attribute attribute = TupleDescAttr(plan->descriptor, a);
        const char *name = attribute->attisdropped ? "" : NameStr(attribute->attname);

        string_list_add(names, span_from_server(name, strlen(name)));
    }
    for (uint32 i = 0; !all && i < columns->count; i++)
        if (string_list_find(names, string_at(columns, i)) == MD_NONE)
            refuse_lacking_column(string_at(columns, i));
    for (uint32 a = 0; a < names->count; a++) {
        const char *name = string_at(names, a);

        if (*name && (all || string_list_find(columns, name) != MD_NONE))
            plan_field(plan, (int)a, name, outer, depth);
    }
}

static RowPlan *plan_for(Shape *shape, HeapTupleHeader tuple, const StringList *columns,
                         const Span *outer, int depth) {
    Oid type = HeapTupleHeaderGetTypeId(tuple);
    int32 modifier = HeapTupleHeaderGetTypMod(tuple);
    uint64 type_identity = assign_record_type_identifier(type, modifier);
    uint64 columns_identity = identity_of_columns(columns);
    RowPlan *plan = shape->plan;

    if (plan && plan->type_identity == type_identity && plan->columns_identity == columns_identity)
        return plan;
    shape->plan = NULL;
    if (plan)
        MemoryContextDelete(plan->context);

    /* The plan joins its owner only once it is whole. */
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mdrift row plan", ALLOCSET_SMALL_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(context);
    TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, modifier);

    plan = palloc(sizeof(RowPlan));
    *plan = (RowPlan){.context = context,
                      .type_identity = type_identity,
                      .columns_identity = columns_identity,
                      .descriptor = descriptor,
                      .fields = MD_NEW(Field, descriptor->natts),
                      .values = MD_NEW(Datum, descriptor->natts),
                      .nulls = MD_NEW(bool, descriptor->natts)};
    plan_fields(plan, columns, outer, depth);
    MemoryContextSwitchTo(previous);
    MemoryContextSetParent(context, shape->owner);
    return shape->plan = plan;
}

/* Read a positional field, then rename its features from positions to "field[position]". */
static void read_elements(Reader *reader, const Field *field, Datum value) {
    RawRow *row = &reader->row;
    uint32 first = row->count;

    read_positional(reader, &field->shape, value, &field->name);
    for (uint32 i = first; i < row->count; i++) {
        Span name = element_name(field->name, key_identity(row->key[i]));

        md_check_interrupts();
        row->key[i] = key_make(fingerprint_of_name(name), key_kind(row->key[i]));
        row->name[i] = (FeatureName){name, {0}};
    }
}

static void read_field(Reader *reader, Field *field, Datum value, int depth) {
    Shape *shape = &field->shape;
    JsonbValue json;
    Span text;

    switch (shape->form) {
    case FORM_NUMBER:
        add_number(reader, field->name, field->key, number_of(value, shape->scalar));
        break;
    case FORM_TEXT:
        text = text_of(value, shape->scalar);
        refuse_number_as_text(reader->vocabulary, field->name, field->key, text);
        add_category(reader, field->name, field->key, text);
        break;
    case FORM_TEXT_ARRAY:
        read_tokens(reader, shape, value, &field->name);
        break;
    case FORM_JSON:
    case FORM_JSONB:
        JsonbToJsonbValue(jsonb_of(value, shape->form), &json);
        add_json(reader, field->name, &json, depth + 1);
        break;
    case FORM_ROW:
        read_row(reader, shape, value, NULL, &field->name, depth + 1);
        break;
    default:
        read_elements(reader, field, value);
    }
}

void read_row(Reader *reader, Shape *shape, Datum value, const StringList *columns,
              const Span *name, int depth) {
    HeapTupleHeader header = DatumGetHeapTupleHeader(value);
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
    RowPlan *plan = plan_for(shape, header, columns, name, depth);

    heap_deform_tuple(&tuple, plan->descriptor, plan->values, plan->nulls);
    for (Field *field = plan->fields; field < plan->fields + plan->count; field++)
        if (plan->nulls[field->attribute])
            add_missing(reader, field->name, field->key);
        else
            read_field(reader, field, plan->values[field->attribute], depth);
}
