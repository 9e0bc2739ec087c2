//! Answers the seam from the replicated store, and does the leader's duties.
