//! The flags that say what counts, for `notify` and `status`.

use crate::api::{Notice, OldFailures, Only};

#[derive(clap::Args)]
pub struct Choices {
    /// Let only these objects decide: NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME, with *. Can be
    /// repeated
    #[arg(long, value_name = "OBJECT")]
    only: Vec<Only>,
    /// Whether a Kustomization that was failing before fails this commit too, or is a warning
    /// [default: the config's]
    #[arg(long, value_name = "fail|warn", value_parser = OldFailures::parse)]
    old_failures: Option<OldFailures>,
    /// Fail if there is any warning
    #[arg(long)]
    pub strict: bool,
}

impl Choices {
    pub fn add_to(&self, notice: &mut Notice) {
        notice.only = self.only.iter().map(Only::to_string).collect();
        notice.old_failures = self.old_failures;
        notice.strict = self.strict;
    }
}
