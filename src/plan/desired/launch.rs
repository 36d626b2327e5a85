//! What a self-managed group's Auto Scaling group launches.

use super::DesiredNodes;
use crate::api::CapacityType;
use crate::model::{ALL_ON_DEMAND, DEFAULT_SPOT_STRATEGY, MixedInstancesPolicy, on_demand_share};

const LOWEST_PRICE: &str = "lowest-price";
/// AWS's default for `lowest-price` (ASG-2).
const DEFAULT_POOLS: i32 = 2;

impl DesiredNodes<'_> {
    /// The on-demand base, and the on-demand percentage above it.
    pub fn spot_share(&self) -> (i32, i32) {
        if self.spec.capacity_type != CapacityType::Spot {
            return ALL_ON_DEMAND;
        }
        let spot = self.spec.spot.clone().unwrap_or_default();
        on_demand_share(spot.on_demand_base.unwrap_or(0), spot.on_demand_percentage.unwrap_or(0))
    }

    /// A group that buys no spot keeps whatever `live` says of spot.
    pub fn mixed_policy(&self, live: Option<&MixedInstancesPolicy>) -> Option<MixedInstancesPolicy> {
        let (on_demand_base, on_demand_percentage) = self.spot_share();
        let on_demand = self.spot_share() == ALL_ON_DEMAND;
        let instance_types = self.instance_types.clone();
        let weights = self.spec.auto_scaling_group.instance_weights.clone();
        if let Some(live) = live.filter(|live| on_demand && MixedInstancesPolicy::share(Some(live)) == ALL_ON_DEMAND) {
            let keep = !instance_types.is_empty() || live.instance_types.is_empty();
            return keep.then(|| MixedInstancesPolicy { instance_types, weights, ..live.clone() });
        }
        let spot = self.spec.spot.clone().unwrap_or_default();
        let implied = if spot.instance_pools.is_some() { LOWEST_PRICE } else { DEFAULT_SPOT_STRATEGY };
        let spot_strategy = spot.allocation_strategy.unwrap_or_else(|| implied.to_owned());
        (!on_demand || !instance_types.is_empty()).then(|| MixedInstancesPolicy {
            instance_types,
            weights,
            on_demand_base,
            on_demand_percentage,
            spot_pools: (spot_strategy == LOWEST_PRICE).then(|| spot.instance_pools.unwrap_or(DEFAULT_POOLS)),
            spot_strategy,
            spot_max_price: spot.max_price,
        })
    }
}
