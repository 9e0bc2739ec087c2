//! A replicated log on openraft and raft-log.
