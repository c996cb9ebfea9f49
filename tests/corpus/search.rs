use toolbay_harness::{Toolbay, column};

use crate::tools::register_all;

async fn the_right_tool_is_in_the_top_five_for_nine_in_ten(labelled: &str) {
    let host = Toolbay::start();
    register_all(&host).await;
    let queries: Vec<_> = labelled
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .collect();
    let mut first = 0;
    let mut top_five = 0;
    for (query, right) in &queries {
        let encoded: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let found = column(
            &host
                .get(&format!("/v1/tools?limit=5&q={encoded}"))
                .await
                .expect(200)["tools"],
            "name",
        );
        match found
            .iter()
            .position(|name| right.split(' ').any(|right| right == name))
        {
            Some(0) => {
                first += 1;
                top_five += 1;
            }
            Some(_) => top_five += 1,
            None => println!("missed {query:?}: {found:?}"),
        }
    }
    println!(
        "of {} queries, {first} had the right tool first and {top_five} in the top five",
        queries.len()
    );
    assert!(top_five * 10 >= queries.len() * 9);
}

#[tokio::test]
async fn the_queries_that_the_synonyms_were_written_beside() {
    the_right_tool_is_in_the_top_five_for_nine_in_ten(include_str!("queries.tsv")).await;
}

#[tokio::test]
async fn the_blind_queries() {
    the_right_tool_is_in_the_top_five_for_nine_in_ten(include_str!("blind-queries.tsv")).await;
}
