//! Role ARNs. IAM names are unique across paths and case (IAM-6), so neither tells two roles apart.

use crate::api::iam_name;

#[derive(Clone, Debug)]
pub struct RoleArn {
    full: String,
    key: String,
}

impl RoleArn {
    pub fn new(arn: &str) -> Self {
        let head = arn.split('/').next().unwrap_or_default();
        Self { full: arn.to_owned(), key: format!("{head}/{}", iam_name(arn)) }
    }

    /// With its path, as an access entry takes it.
    pub fn full(&self) -> &str {
        &self.full
    }

    /// Without its path, as aws-auth takes it (AUTH-7).
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn name(&self) -> &str {
        iam_name(&self.full)
    }

    pub fn is(&self, arn: &str) -> bool {
        *self == Self::new(arn)
    }
}

impl PartialEq for RoleArn {
    fn eq(&self, other: &Self) -> bool {
        self.key.eq_ignore_ascii_case(&other.key)
    }
}
