//! Settings that take one of a few words.

use super::macros::string_enum;

string_enum! {
    #[derive(Default)]
    pub enum CapacityType {
        #[default]
        OnDemand = "ON_DEMAND",
        Spot = "SPOT",
        CapacityBlock = "CAPACITY_BLOCK",
    }

    #[derive(Default)]
    pub enum AutoUpdate {
        #[default]
        None = "None",
        Ami = "AMI",
        AmiAndVersion = "AMIAndVersion",
    }

    #[derive(Default)]
    pub enum Strategy {
        #[default]
        Rolling = "Rolling",
        Replace = "Replace",
        Gradual = "Gradual",
    }

    #[derive(Default)]
    pub enum FailureAction {
        #[default]
        RollBack = "RollBack",
        Pause = "Pause",
        Ignore = "Ignore",
    }

    pub enum ChangeOutcome {
        Completed = "Completed",
        RolledBack = "RolledBack",
        Aborted = "Aborted",
        Failed = "Failed",
    }

    #[derive(Default)]
    pub enum Approval {
        #[default]
        Automatic = "Automatic",
        Manual = "Manual",
    }

    #[derive(Default)]
    pub enum DrainTimeoutAction {
        #[default]
        Wait = "Wait",
        Force = "Force",
    }

    #[derive(Default)]
    pub enum Mode {
        #[default]
        Manage = "Manage",
        Observe = "Observe",
    }

    #[derive(Default)]
    pub enum DeletionPolicy {
        #[default]
        Delete = "Delete",
        Retain = "Retain",
        AlwaysDelete = "AlwaysDelete",
    }

    #[derive(Default)]
    pub enum NodeAuth {
        #[default]
        Auto = "Auto",
        AwsAuth = "AwsAuth",
        AccessEntries = "AccessEntries",
        None = "None",
    }

    #[derive(Default)]
    pub enum Access {
        #[default]
        Open = "Open",
        Granted = "Granted",
    }

    #[derive(Default)]
    pub enum SourceName {
        #[default]
        Generated = "Generated",
        Eks = "EKS",
        Existing = "Existing",
    }

    /// What a plan does to running nodes, from least to most.
    #[derive(Default)]
    pub enum Disruption {
        #[default]
        None = "None",
        Shrink = "Shrink",
        Evict = "Evict",
        Roll = "Roll",
        Replace = "Replace",
        Delete = "Delete",
    }

    pub enum AuthenticationMode {
        ConfigMap = "CONFIG_MAP",
        ApiAndConfigMap = "API_AND_CONFIG_MAP",
        Api = "API",
    }
}
