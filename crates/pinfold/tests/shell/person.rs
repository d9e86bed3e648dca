//! A person at a terminal, to whom `pinfold shell` puts its questions.

use crate::fixture::Fixture;
use crate::terminal::Terminal;

const QUESTION_END: &str = "[n]o: ";

pub(crate) struct Exchange {
    /// All that was shown up to each question's end.
    pub(crate) questions: Vec<String>,
    /// What was shown after the last answer.
    pub(crate) after: String,
    pub(crate) status: u8,
}

impl Fixture {
    /// Submits a line, and gives exactly these answers.
    #[track_caller]
    pub(crate) fn answering(&self, flags: &str, line: &str, answers: &[&str]) -> Exchange {
        // From a file, so that the terminal neither echoes nor interprets the line.
        self.write("line", line);
        let mut terminal = Terminal::open(self);
        terminal.press(&format!(
            "\"$PINFOLD\" shell {flags} -c \"$(cat ~/line)\"; echo \"[ended $?\" '[n]o:' ''\n"
        ));
        terminal.expect("\n");
        let mut questions = Vec::new();
        // The end of the run is marked like the end of a question, so one too many or too few fails
        // at once.
        for answer in answers {
            let shown = terminal.expect(QUESTION_END);
            assert!(
                !shown.contains("[ended "),
                "{line}: a question is missing:\n{shown}"
            );
            questions.push(shown);
            terminal.press(&format!("{answer}\n"));
        }
        let shown = terminal.expect(QUESTION_END);
        let (after, status) = shown
            .split_once("[ended ")
            .unwrap_or_else(|| panic!("{line}: asked again:\n{shown}"));
        Exchange {
            questions,
            after: after.into(),
            status: status.split(' ').next().unwrap().parse().unwrap(),
        }
    }
}
