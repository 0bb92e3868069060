/*
 * Whether the database's SQL objects are those that this library was built for. Releases that
 * differ only in their third number share them.
 *
 * The types' input and output never ask, so a database can always be dumped.
 */
#ifndef MDRIFT_PG_VERSION_H
#define MDRIFT_PG_VERSION_H

bool version_matches(void);
void version_require(void);

#endif
