//! `profile demo`: a synthetic retail dataset in which the West region runs out of Gadgets eight
//! days before today.

use std::{
    fmt::{self, Write},
    fs,
    path::PathBuf,
};

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::subject::InvestigationProfile;
use adam_render::Block;
use adam_storage::workspace::{Workspace, parse_toml, write_atomically};
use fastrand::Rng;
use jiff::{
    ToSpan,
    civil::{Date, Weekday},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    engine::get_local_time,
    services::incidents::profiles::{get_profile_path, write_profile},
};

const PROFILE_NAME: &str = "demo";

const PROFILE: &str = r#"
label = "A synthetic demo business"
source = "demo/orders.csv"
time = "date"
by = ["region", "product", "channel"]
customer = "customer"
metrics = { revenue = "sum(units*price)", orders = "count()" }
related.inventory = { source = "demo/inventory.csv", time = "date", metric = "mean(stock)" }
related.support = { source = "demo/support.csv", time = "date", metric = "sum(tickets)", cost = 12.0 }
related.marketing = { source = "demo/marketing.csv", time = "date", metric = "sum(spend)" }
"#;

const REGIONS: [&str; 4] = ["North", "South", "East", "West"];

const PRODUCTS: [Product; 3] = [
    Product {
        name: "Gadgets",
        price: 80.0,
    },
    Product {
        name: "Widgets",
        price: 35.0,
    },
    Product {
        name: "Cables",
        price: 9.5,
    },
];

const CHANNELS: [&str; 2] = ["web", "app"];

const DAY_COUNT: i32 = 140;
const CUSTOMER_COUNT: usize = 360;

/// Days since the stockout began. Orders fall one day later, and tickets rise a day after that.
const STOCKOUT_DAYS: i32 = 8;

struct Product {
    name: &'static str,
    price: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct DemoOutput {
    pub profile: &'static str,
    pub file: PathBuf,
    #[serde(rename = "synthetic")]
    pub is_synthetic: bool,
}

pub(super) fn execute(workspace: &Workspace) -> Result<DemoOutput, Error> {
    let file = get_profile_path(workspace, PROFILE_NAME);
    let profile = parse_toml::<InvestigationProfile>(PROFILE_NAME, PROFILE)?;
    if fs::read_to_string(&file).is_ok_and(|text| !text.contains("demo/orders.csv")) {
        return Err(
            Diagnostic::new("a user-defined profile named demo already exists")
                .with_hint("Rename it first.")
                .into(),
        );
    }
    let directory = file.with_extension("");
    fs::create_dir_all(&directory)
        .map_err(|cause| Error::from_cause(directory.display(), cause))?;
    let tables = DemoTables::generate(get_local_time().date())
        .map_err(|cause| Error::from_cause("the demo could not be written", cause))?;
    write_atomically(&directory.join("orders.csv"), &tables.orders, true)?;
    write_atomically(&directory.join("inventory.csv"), &tables.inventory, true)?;
    write_atomically(&directory.join("support.csv"), &tables.support, true)?;
    write_atomically(&directory.join("marketing.csv"), &tables.marketing, true)?;
    write_profile(workspace, PROFILE_NAME, &profile, true)?;
    Ok(DemoOutput {
        profile: PROFILE_NAME,
        file,
        is_synthetic: true,
    })
}

pub(super) fn render() -> Vec<Block> {
    vec![Block::new_text(format!(
        "Generated a synthetic shop, with {DAY_COUNT} days of orders, stock, tickets and \
         marketing and \
         one injected anomaly. Ask \"why did revenue drop last week?\""
    ))]
}

/// The CSV text of each table.
struct DemoTables {
    orders: String,
    inventory: String,
    support: String,
    marketing: String,
}

#[derive(Clone, Copy)]
struct DemoDay {
    date: Date,
    days_ago: i32,
}

impl DemoDay {
    /// Returns whether the stockout affects `product` in `region` on this day, with a lag of
    /// `lag_days`.
    fn is_affected(self, region: &str, product: &str, lag_days: i32) -> bool {
        region == "West" && product == "Gadgets" && self.days_ago <= STOCKOUT_DAYS - lag_days
    }
}

impl DemoTables {
    fn generate(today: Date) -> Result<Self, fmt::Error> {
        let mut rng = Rng::with_seed(1);
        let mut tables = Self {
            orders: "date,region,product,channel,customer,units,price\n".to_owned(),
            inventory: "date,region,product,stock\n".to_owned(),
            support: "date,region,tickets\n".to_owned(),
            marketing: "date,channel,spend\n".to_owned(),
        };
        for days_ago in (1..=DAY_COUNT).rev() {
            let date = today.saturating_sub(days_ago.days());
            let day = DemoDay { date, days_ago };
            tables.append_orders(day, &mut rng)?;
            for region in REGIONS {
                tables.append_region_rows(day, region, &mut rng)?;
            }
            for channel in CHANNELS {
                writeln!(tables.marketing, "{date},{channel},{}", rng.u32(900..1100))?;
            }
        }
        Ok(tables)
    }

    fn append_orders(&mut self, day: DemoDay, rng: &mut Rng) -> fmt::Result {
        let date = day.date;
        let base_order_count = match date.weekday() {
            Weekday::Sunday => 250,
            _ => 400,
        };
        for _ in 0..base_order_count + rng.u32(..40) {
            // Each customer has one region and one product.
            let customer = rng.usize(..CUSTOMER_COUNT);
            let channel = CHANNELS[rng.usize(..CHANNELS.len())];
            let units = rng.u32(1..4);
            let region = REGIONS[customer % REGIONS.len()];
            let Product { name, price } = PRODUCTS[customer % PRODUCTS.len()];
            if !day.is_affected(region, name, 1) || rng.f64() < 0.1 {
                writeln!(
                    self.orders,
                    "{date},{region},{name},{channel},C{customer},{units},{price}"
                )?;
            }
        }
        Ok(())
    }

    fn append_region_rows(&mut self, day: DemoDay, region: &str, rng: &mut Rng) -> fmt::Result {
        let date = day.date;
        for Product { name, .. } in PRODUCTS {
            let stock = if day.is_affected(region, name, 0) {
                rng.u32(..20)
            } else {
                rng.u32(450..550)
            };
            writeln!(self.inventory, "{date},{region},{name},{stock}")?;
        }
        let mut ticket_count = rng.u32(16..25);
        if day.is_affected(region, "Gadgets", 2) {
            ticket_count += 18;
        }
        writeln!(self.support, "{date},{region},{ticket_count}")
    }
}
