/* Whatever decodes as a profile must be safe to merge and to compare. */
#include "core/monitor/compare.h"
#include "fuzz.h"

void fuzz(Codec *input) {
    Profile *profile = MD_NEW(Profile, 1);
    Profiler *profiler = MD_NEW(Profiler, 1);

    profile_codec(input, profile);
    profiler_add_profile(profiler, profile);
    profiler_add_profile(profiler, profile);
    profiler_add_row(profiler, &(RawRow){.named = profile->named, .width = profile->width});
    profiler_settle(profiler);

    Profile merged = profiler_summary(profiler);

    profile_codec(&(Codec){.subject = "profile"}, &merged);
    compare_profiles(profile, &merged);
    compare_profiles(&merged, profile);
}
