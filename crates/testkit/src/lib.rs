//! Real agents for tests, started in one call.
