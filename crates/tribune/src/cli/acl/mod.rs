//! `acl`, `login` and `logout`

mod agent_token;
mod binding_rule;
mod bootstrap;
mod explain;
mod links;
mod login;
mod lookup;
mod method;
mod policy;
mod records;
mod role;
mod sheet;
mod template;
mod template_flags;
mod token;

use clap::Subcommand;
pub use login::{Login, logout};

use super::Outcome;

#[derive(Subcommand)]
pub enum Acl {
    /// Manages the ways to log in
    #[command(subcommand)]
    AuthMethod(method::Command),
    /// Manages the rules that decide what a login gets
    #[command(subcommand)]
    BindingRule(binding_rule::Command),
    /// Makes the first management token
    Bootstrap(bootstrap::Bootstrap),
    /// Says whether a token may do something, and why
    Explain(explain::Explain),
    /// Manages policies, which hold rules
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manages roles, which bundle policies and identities
    #[command(subcommand)]
    Role(role::Command),
    /// Gives an agent one of the tokens that it uses itself
    SetAgentToken(agent_token::SetAgentToken),
    /// Shows the built-in templates of policies
    #[command(subcommand)]
    TemplatedPolicy(template::Command),
    /// Manages tokens
    #[command(subcommand)]
    Token(token::Command),
}

impl Acl {
    pub async fn run(self) -> Outcome {
        match self {
            Self::AuthMethod(command) => command.run().await,
            Self::BindingRule(command) => command.run().await,
            Self::Bootstrap(command) => command.run().await,
            Self::Explain(command) => command.run().await,
            Self::Policy(command) => command.run().await,
            Self::Role(command) => command.run().await,
            Self::SetAgentToken(command) => command.run().await,
            Self::TemplatedPolicy(command) => command.run().await,
            Self::Token(command) => command.run().await,
        }
    }
}
