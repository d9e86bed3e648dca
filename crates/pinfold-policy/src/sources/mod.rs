//! Where policies come from: managed files, the user's file and the project's.

mod managed;
mod project;
mod read;
mod store;
mod user;

pub use self::managed::{MANAGED_FOLDER, managed_layers};
pub use self::project::{PROJECT_FILE, project_layers, revoke, trust};
pub use self::read::{read_if_present, read_layer, read_text};
pub use self::store::{PolicyFile, create_private_folder, private_file};
pub use self::user::{user_file, user_layer};
