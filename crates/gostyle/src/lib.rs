//! Go's conventions: durations, JSON field matching, flags and address templates.
