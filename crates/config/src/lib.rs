//! Files and flags to one validated value per subsystem.
