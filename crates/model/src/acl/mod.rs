//! Access control: tokens, what they are linked to, and how they come to be.

mod grants;
mod login;
mod records;
mod requests;
mod settings;

pub use grants::*;
pub use login::*;
pub use records::*;
pub use requests::*;
pub use settings::*;
pub use tribune_acl::{Access, Authorizer, DefaultPolicy, Permission, Resource};

pub const MANAGEMENT_POLICY_ID: &str = "00000000-0000-0000-0000-000000000001";
pub const READ_ONLY_POLICY_ID: &str = "00000000-0000-0000-0000-000000000002";
/// The token of whoever presents none.
pub const ANONYMOUS_ACCESSOR_ID: &str = "00000000-0000-0000-0000-000000000002";
pub const ANONYMOUS_SECRET_ID: &str = "anonymous";
/// Stands for a secret that the reader may not see.
pub const HIDDEN: &str = "<hidden>";
