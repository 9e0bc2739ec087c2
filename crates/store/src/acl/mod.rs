//! Access control in the store: its records, and what each request and query needs of a token.

mod admit;
mod facts;
mod needs;
mod read;
mod table;
mod write;

use serde::{Deserialize, Serialize};
use tribune_model::{AclKind, AclRecord, AclToken, Authorizer, DefaultPolicy, Index};

pub use admit::{admit_acl, builtin_records};
pub use facts::Fact;
pub(crate) use facts::{Subject, is_named};
pub use needs::{Need, Review, query_needs};
pub(crate) use table::Acl;

/// A change to access control, with every ID and time already chosen by the leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AclChange {
    Create(AclRecord),
    Update(AclRecord),
    Delete(AclKind, String),
    /// Creates the token if there has been no bootstrap, or `reset` is the index of the last one.
    Bootstrap {
        token: Box<AclToken>,
        reset: Option<Index>,
    },
    /// Deletes some of the tokens whose time has come.
    Expire,
}

/// Who is reading, on a server that enforces ACLs.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    /// `None` for the server itself, which sees everything.
    pub authorizer: Option<&'a Authorizer>,
    pub default_policy: DefaultPolicy,
    pub datacenter: &'a str,
}
