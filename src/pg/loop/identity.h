/* Acting as another role, who must not be able to leave anything behind in the session. */
#ifndef MDRIFT_PG_LOOP_IDENTITY_H
#define MDRIFT_PG_LOOP_IDENTITY_H

typedef struct Identity {
    Oid user;
    int flags;
    int settings_level;
} Identity;

/* Returns the identity to restore. An error restores it too. */
Identity identity_assume(Oid role);
void identity_restore(Identity identity);

/* InvalidOid if there is no such relation. */
Oid owner_of(Oid relation);

#endif
