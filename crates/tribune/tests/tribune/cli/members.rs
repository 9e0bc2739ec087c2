use crate::dev;

#[test]
fn no_matching_member_exits_with_2() {
    let agent = dev().start();
    agent.cli(&["members", "-status=alive"]).ok().mentions("n1");
    assert_eq!(agent.cli(&["members", "-status=failed"]).exits(2).text(), "");
}
