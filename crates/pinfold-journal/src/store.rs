//! The journal's folders.
//!
//! ```text
//! usage                   how much all steps take, and when that was last counted
//! open/PROJECT-NUMBER     marks a step that has not been sealed for good
//! PROJECT/last            the project's highest number so far
//! PROJECT/NUMBER/         a step: `log`, `after`, and its large images by number
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_128;

use crate::disk;
use crate::log::{self, Header, Reader};

/// The steps of all of one user's projects.
#[derive(Debug, Clone)]
pub struct Journal {
    pub(crate) folder: PathBuf,
}

/// The steps of one project.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) journal: Journal,
    key: String,
}

/// One command, file tool call or undo that may have changed something.
#[derive(Debug, Clone)]
pub struct Step {
    pub(crate) project: Project,
    /// Its number in its project.
    pub number: u64,
    /// What it is.
    pub header: Header,
    /// False if some of its changes could not even be listed, for lack of room.
    pub is_whole: bool,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn make_folder(folder: &Path) -> io::Result<()> {
    match disk::make_private_folder(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                && !folder.parent().is_none_or(Path::exists) =>
        {
            folder.parent().map_or(Ok(()), make_folder)?;
            make_folder(folder)
        }
        made => made,
    }
}

/// Numbers in a small file that stays locked while this lives.
pub(crate) struct Counters<const N: usize> {
    file: File,
    pub(crate) values: [u64; N],
}

impl<const N: usize> Counters<N> {
    pub(crate) fn lock(path: &Path) -> io::Result<Self> {
        let (mut file, mut text) = (disk::open_private(path)?, String::new());
        file.lock()?;
        file.read_to_string(&mut text)?;
        let mut words = text.split_whitespace();
        let values =
            std::array::from_fn(|_| words.next().and_then(|word| word.parse().ok()).unwrap_or(0));
        Ok(Self { file, values })
    }

    /// One write of a fixed size, which neither a kill nor a full disk can tear.
    pub(crate) fn store(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(
            self.values
                .map(|value| format!("{value:020}\n"))
                .concat()
                .as_bytes(),
        )
    }
}

impl Journal {
    /// The journal in this folder, which need not exist until something is recorded.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The part that belongs to the project at this real path.
    pub fn project(&self, path: &Path) -> Project {
        let key = XxHash3_128::oneshot(path.as_os_str().as_encoded_bytes());
        self.project_named(format!("{key:032x}"))
    }

    fn project_named(&self, key: String) -> Project {
        Project {
            journal: self.clone(),
            key,
        }
    }

    /// Each project that has had a step.
    pub fn projects(&self) -> impl Iterator<Item = Project> {
        names_in(&self.folder)
            .filter(|name| name.len() == 32)
            .map(|key| self.project_named(key))
    }

    /// The steps that have not been sealed for good, the oldest of each project first.
    pub(crate) fn open_steps(&self) -> Vec<Step> {
        let step = |name: String| {
            let (key, number) = name.split_once('-')?;
            let found = self
                .project_named(key.into())
                .step(number.parse().ok()?)
                .ok()?;
            if found.is_none() {
                let _ = fs::remove_file(self.folder.join("open").join(&name));
            }
            found
        };
        let mut steps: Vec<Step> = names_in(&self.folder.join("open"))
            .filter_map(step)
            .collect();
        steps.sort_by_key(|step| step.number);
        steps
    }
}

impl Project {
    pub(crate) fn folder(&self) -> PathBuf {
        self.journal.folder.join(&self.key)
    }

    pub(crate) fn folder_of(&self, number: u64) -> PathBuf {
        self.folder().join(number.to_string())
    }

    fn open_mark(&self, number: u64) -> PathBuf {
        self.journal
            .folder
            .join(format!("open/{}-{number}", self.key))
    }

    /// The numbers of its steps, in order.
    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<u64> = names_in(&self.folder())
            .filter_map(|name| name.parse().ok())
            .collect();
        numbers.sort_unstable();
        numbers
    }

    /// The step of this number, if there is one.
    pub fn step(&self, number: u64) -> io::Result<Option<Step>> {
        let start = match Reader::open(&self.folder_of(number).join("log")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            reader => reader?.start()?,
        };
        Ok(start.map(|(header, is_whole)| Step {
            project: self.clone(),
            number,
            header,
            is_whole,
        }))
    }

    /// Its steps from this number on, in order.
    pub fn steps_from(&self, first: u64) -> impl DoubleEndedIterator<Item = io::Result<Step>> {
        let numbers = self
            .numbers()
            .into_iter()
            .filter(move |number| *number >= first);
        numbers.filter_map(|number| self.step(number).transpose())
    }

    /// Starts a step, and returns it with its log. The log is locked for as long as it is open.
    pub(crate) fn begin(&self, header: &Header) -> io::Result<(Step, File)> {
        make_folder(&self.folder())?;
        make_folder(&self.journal.folder.join("open"))?;
        let mut last = Counters::<1>::lock(&self.folder().join("last"))?;
        let number = loop {
            last.values[0] += 1;
            last.store()?;
            match disk::make_private_folder(&self.folder_of(last.values[0])) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => break made.map(|()| last.values[0])?,
            }
        };
        let step = Step {
            project: self.clone(),
            number,
            header: header.clone(),
            is_whole: true,
        };
        let start = || {
            let mut log = disk::open_private(&step.file("log"))?;
            log.lock()?;
            log.write_all(&log::encode_start(header, log::WHOLE)?)?;
            disk::open_private(&self.open_mark(number))?;
            Ok(log)
        };
        let log = start().inspect_err(|_: &io::Error| step.remove())?;
        Ok((step, log))
    }
}

impl Step {
    pub(crate) fn file(&self, name: impl ToString) -> PathBuf {
        self.project.folder_of(self.number).join(name.to_string())
    }

    /// A reader at the first record after the header.
    pub(crate) fn reader(&self) -> io::Result<Reader> {
        let mut reader = Reader::open(&self.file("log"))?;
        reader.start()?;
        Ok(reader)
    }

    /// Whether it has yet to be sealed for good.
    pub fn is_open(&self) -> bool {
        self.project.open_mark(self.number).exists()
    }

    /// Whether its command, or a background job of that, may still change things.
    pub fn is_running(&self) -> bool {
        File::open(self.file("log")).is_ok_and(|log| log.try_lock_shared().is_err())
    }

    /// Whether it was this call that closed it.
    pub(crate) fn close(&self) -> bool {
        fs::remove_file(self.project.open_mark(self.number)).is_ok()
    }

    pub(crate) fn size(&self) -> u64 {
        let files = fs::read_dir(self.project.folder_of(self.number))
            .into_iter()
            .flatten()
            .flatten();
        files
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len())
            .sum()
    }

    /// The log goes first, so that no kill leaves a step that lacks its images.
    pub(crate) fn remove(&self) {
        let _ = fs::remove_file(self.file("log"));
        let _ = fs::remove_dir_all(self.project.folder_of(self.number));
        self.close();
    }
}
