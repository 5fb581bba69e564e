//! What calls amount to, in words.

use forestall_trace::Api;
use serde::{Deserialize, Serialize};

/// Something that a process may go on to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Behaviour {
    /// It lists a folder or searches one.
    WalkingFolders,
    /// It writes or copies a file.
    WritingFiles,
    /// It calls the system's cryptography.
    Cryptography,
    /// It starts a process.
    StartingProcesses,
    /// It opens a socket, looks a name up or speaks HTTP.
    Network,
}

impl Behaviour {
    /// In the order of their targets in a model.
    pub const ALL: [Behaviour; 5] = [
        Behaviour::WalkingFolders,
        Behaviour::WritingFiles,
        Behaviour::Cryptography,
        Behaviour::StartingProcesses,
        Behaviour::Network,
    ];

    /// The behaviour that a call shows, if any.
    pub fn of(call: &Api) -> Option<Behaviour> {
        let name = call.canonical();
        let matches = |pattern: &&str| {
            pattern.as_bytes().first() == name.as_bytes().first()
                && pattern.strip_suffix('*').map_or(name == *pattern, |stem| name.starts_with(stem))
        };
        Behaviour::ALL.into_iter().find(|behaviour| behaviour.names().iter().any(matches))
    }

    /// What completes "It will".
    pub fn words(self) -> &'static str {
        match self {
            Behaviour::WalkingFolders => "walk folders",
            Behaviour::WritingFiles => "write files",
            Behaviour::Cryptography => "use cryptography",
            Behaviour::StartingProcesses => "start a process",
            Behaviour::Network => "use the network",
        }
    }

    /// Canonical names. A star stands for any ending.
    fn names(self) -> &'static [&'static str] {
        match self {
            Behaviour::WalkingFolders => &["findfirstfile*", "findnextfile*", "ntquerydirectoryfile*"],
            Behaviour::WritingFiles => &["ntwritefile*", "writefile*", "copyfile*"],
            Behaviour::Cryptography => &["crypt*", "bcrypt*", "ncrypt*"],
            Behaviour::StartingProcesses => &[
                "createprocess*",
                "ntcreateprocess*",
                "ntcreateuserprocess",
                "rtlcreateuserprocess",
                "shellexecute*",
                "winexec",
            ],
            Behaviour::Network => &[
                "socket",
                "bind",
                "listen",
                "accept",
                "connect",
                "connectex",
                "send",
                "sendto",
                "recv",
                "recvfrom",
                "wsasocket",
                "wsaconnect*",
                "wsasend*",
                "wsarecv*",
                "gethostbyname",
                "getaddrinfo*",
                "dnsquery*",
                "internetopen*",
                "internetconnect",
                "internetreadfile",
                "httpopenrequest",
                "httpsendrequest*",
                "winhttp*",
                "urldownload*",
            ],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_from_their_look_alikes() {
        for (name, expected) in [
            ("FindFirstFileExW", Some(Behaviour::WalkingFolders)),
            ("ZwWriteFile", Some(Behaviour::WritingFiles)),
            ("CryptAcquireContextA", Some(Behaviour::Cryptography)),
            ("CreateProcessInternalW", Some(Behaviour::StartingProcesses)),
            ("WSASocketW", Some(Behaviour::Network)),
            ("SendNotifyMessageW", None),
            ("FindWindowW", None),
        ] {
            assert_eq!(Behaviour::of(&Api::parse(name).unwrap()), expected, "{name}");
        }
    }
}
