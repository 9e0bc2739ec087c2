//! What the process holds at this moment.

use std::{fs, io};

use crate::format;

/// By mapping, since the allocator does not record who asked.
pub fn memory() -> io::Result<Vec<u8>> {
    let mappings = fs::read_to_string("/proc/self/smaps")?;
    let samples = resident(&mappings).map(|(name, bytes)| (vec![name.to_owned()], bytes));
    Ok(format::encode("inuse_space", "bytes", samples))
}

/// A mapping is a line that ends with its name, if any, and then lines of `Key: value`.
fn resident(mappings: &str) -> impl Iterator<Item = (&str, i64)> {
    let mut name = "";
    mappings.lines().filter_map(move |line| match line.split_once(' ')? {
        ("Rss:", size) => Some((name, size.trim().strip_suffix(" kB")?.parse::<i64>().ok()? << 10)),
        (key, _) if key.ends_with(':') => None,
        _ => {
            name = line.find(['/', '[']).map_or("[anonymous]", |start| &line[start..]);
            None
        }
    })
}

/// A waiting task has no stack to show, so tasks are only counted.
pub fn tasks() -> io::Result<Vec<u8>> {
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let threads = (fs::read_dir("/proc/self/task")?.flatten())
        .filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok())
        .map(|name| (vec![name.trim_end().to_owned(), "threads".to_owned()], 1));
    Ok(format::encode("goroutine", "count", threads.chain([(vec!["tasks".into()], tasks as i64)])))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_mapping_has_its_resident_size() {
        let mappings = "10-20 r-xp 00000000 fe:00 7     /opt/my tools/tribune\n\
                        Size:       64 kB\nRss:         8 kB\nVmFlags: rd ex\n\
                        20-30 rw-p 00000000 00:00 0 \nRss:         4 kB\n";
        assert_eq!(
            super::resident(mappings).collect::<Vec<_>>(),
            [("/opt/my tools/tribune", 8192), ("[anonymous]", 4096)]
        );
    }
}
