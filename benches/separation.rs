//! Adam's side of `graph.py`: reads queries as JSON, and prints the answers and the elapsed
//! seconds.

use std::{env, error::Error, fs, io, time::Instant};

use adam_model::causal::{NodeId, formats};

fn time_cases(cases: &[Vec<NodeId>], evaluate: impl Fn(&[NodeId]) -> bool) -> (Vec<bool>, f64) {
    const ROUND_COUNT: u32 = 20;
    let start_time = Instant::now();
    let mut answers = Vec::new();
    for _ in 0..ROUND_COUNT {
        answers = std::hint::black_box(cases.iter().map(|case| evaluate(case)).collect());
    }
    (answers, (start_time.elapsed() / ROUND_COUNT).as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = env::args().nth(1).ok_or("run benches/graph.py")?;
    let model = formats::parse_document(&file, &fs::read_to_string(&file)?)?.build_model()?;
    let named_cases: [Vec<Vec<String>>; 2] = serde_json::from_reader(io::stdin())?;
    let resolve_ids = |names: &Vec<String>| {
        names
            .iter()
            .filter_map(|name| model.find_by_exact_name(name))
            .collect()
    };
    let [cases, pairs] =
        named_cases.map(|cases| cases.iter().map(resolve_ids).collect::<Vec<Vec<NodeId>>>());
    let network = model.get_graph();
    let results = [
        time_cases(&cases, |ids| {
            network.find_open_trail(ids[0], ids[1], &ids[2..]).is_none()
        }),
        time_cases(&pairs, |ids| {
            network
                .iter_adjustment_sets(ids[0], ids[1], |_| true)
                .next()
                .is_some()
        }),
    ];
    Ok(serde_json::to_writer(io::stdout(), &results)?)
}
