//! The replicated state machine: commands in, a new state and changed topics out.
