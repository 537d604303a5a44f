//! Process inspection through `/proc`.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};

#[derive(Clone, Copy, Debug)]
pub struct Process(u32);

impl Process {
    pub fn from_child(child: &Child) -> Self {
        Self(child.id())
    }

    /// Returns the processes whose command line contains `path`. Pass a directory that is unique to the test.
    pub fn find_by_path(path: &Path) -> Vec<Self> {
        let pids =
            fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let has_path_in_cmdline =
            |process: &Self| process.read_proc_file("cmdline").contains(path.to_str().unwrap());
        pids.map(Self).filter(has_path_in_cmdline).collect()
    }

    /// Returns `field` of `/proc/<pid>/status` in MiB, or `None` if the process has exited. `VmRSS` is the
    /// resident set size, `RssAnon` excludes file-backed pages such as the executable, and `VmHWM` is the peak.
    pub fn get_memory_mib(self, field: &str) -> Option<f64> {
        let status = self.read_proc_file("status");
        let kib = status.split_once(&format!("{field}:"))?.1.split_whitespace().next()?;
        Some(kib.parse::<f64>().ok()? / 1024.0)
    }

    /// Sends the signal `name`. Returns false if the process has exited.
    pub fn send_signal(self, name: &str) -> bool {
        Command::new("kill").args(["-s", name, &self.0.to_string()]).output().unwrap().status.success()
    }

    fn read_proc_file(self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}

/// Returns the peak resident set size of `child` in MiB.
pub fn get_peak_memory_mib(child: &Child) -> f64 {
    Process::from_child(child).get_memory_mib("VmHWM").unwrap()
}
