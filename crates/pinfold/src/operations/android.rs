//! Android: Gradle's variants, `adb` and emulators. No command has an input, so none can be made to
//! accept a licence.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::BuiltIn;
use super::error::{OperationError, Result};
use super::journal::Launched;
use super::runner::Run;

pub(super) const OPERATIONS: &[BuiltIn] = &[
    BuiltIn(
        "android-targets",
        "List the variants, devices, emulators and installed images",
        "",
        targets,
    ),
    BuiltIn("android-build", "Assemble a variant", "variant", |run| {
        Variant::choose(run)?.task(run, "assemble", "")
    }),
    BuiltIn(
        "android-test",
        "Run a variant's unit tests; with a device, its tests on that",
        "variant device",
        test,
    ),
    BuiltIn(
        "android-run",
        "Install a variant on a device or an emulator, and start it",
        "variant device",
        launch,
    ),
    BuiltIn(
        "android-stop",
        "Stop the app that android-run started",
        "",
        stop,
    ),
    BuiltIn(
        "android-create-device",
        "Create an emulator from an installed image",
        "image type",
        create_device,
    ),
    BuiltIn(
        "android-download-image",
        "Download a system image whose licence you have accepted",
        "image",
        download,
    ),
];

/// The SDK. `local.properties` is not asked, since an agent can write it.
fn sdk(run: &Run<'_>) -> Result<PathBuf> {
    let context = run.context();
    let named = ["ANDROID_HOME", "ANDROID_SDK_ROOT"]
        .into_iter()
        .filter_map(|name| context.path_variable(name));
    let usual = [
        "Android/Sdk",
        "Library/Android/sdk",
        "AppData/Local/Android/Sdk",
    ]
    .map(|name| context.home.join(name));
    let found = named
        .map(Path::to_owned)
        .chain(usual)
        .find(|folder| folder.is_dir());
    found.ok_or(OperationError::NoAndroidSdk)
}

fn script(folder: &Path, name: &str) -> String {
    format!(
        "{}{}",
        folder.join(name).display(),
        if cfg!(windows) { ".bat" } else { "" }
    )
}

fn manager(run: &Run<'_>, name: &str) -> Result<String> {
    Ok(script(&sdk(run)?.join("cmdline-tools/latest/bin"), name))
}

fn emulator(run: &Run<'_>) -> Result<String> {
    Ok(sdk(run)?.join("emulator/emulator").display().to_string())
}

fn adb(run: &mut Run<'_>, arguments: &[&str]) -> Result<String> {
    let program = sdk(run)?.join("platform-tools/adb").display().to_string();
    run.listing(&[&[&*program], arguments].concat())
}

/// `adb shell` hands its words to the device's shell, so only these characters go into a command.
fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|each| each.is_ascii_alphanumeric() || "._-:/".contains(each))
}

fn plain_lines(output: &str) -> Vec<String> {
    output
        .lines()
        .map(str::trim)
        .filter(|line| is_plain(line))
        .map(Into::into)
        .collect()
}

/// The folder with Gradle's wrapper.
fn gradle_root(run: &Run<'_>) -> Result<PathBuf> {
    let project = &run.context().project;
    let found = [project.clone(), project.join("android")]
        .into_iter()
        .find(|folder| folder.join("gradlew").is_file());
    found.ok_or(OperationError::NoGradleWrapper)
}

/// With no daemon, a cancelled build leaves nothing at work.
fn gradle(run: &mut Run<'_>, arguments: &[&str], is_shown: bool) -> Result<String> {
    let root = gradle_root(run)?;
    let (wrapper, folder) = (script(&root, "gradlew"), root.display().to_string());
    if let Ok(sdk) = sdk(run) {
        run.variables
            .insert("ANDROID_HOME".into(), sdk.display().to_string());
    }
    let fixed = [
        &*wrapper,
        "--project-dir",
        &folder,
        "--no-daemon",
        "--console=plain",
        "-Pandroid.builder.sdkDownload=false",
    ];
    let words = [&fixed, arguments].concat();
    if is_shown {
        run.step(&words)
    } else {
        run.listing(&words)
    }
}

/// As `app:Debug`. Each has an `uninstall` task that says what it is for, which a library has not.
fn variants(run: &mut Run<'_>) -> Result<Vec<String>> {
    let tasks = gradle(run, &["tasks", "--all"], false)?;
    let variant = |line: &str| {
        let (task, _) = line.split_once(" - Uninstalls the ")?;
        let (module, name) = task.rsplit_once(':').unwrap_or(("", task));
        let name = name
            .strip_prefix("uninstall")
            .filter(|name| is_plain(task) && !name.ends_with("AndroidTest"))?;
        Some(
            format!("{module}:{name}")
                .trim_start_matches(':')
                .to_owned(),
        )
    };
    Ok(tasks.lines().filter_map(variant).collect())
}

struct Variant {
    module: String,
    name: String,
}

impl Variant {
    fn choose(run: &mut Run<'_>) -> Result<Self> {
        let found = variants(run)?;
        let chosen = run.pick("variant", &found)?;
        let (module, name) = chosen.rsplit_once(':').unwrap_or(("", &chosen));
        Ok(Self {
            module: module.into(),
            name: name.into(),
        })
    }

    fn task(&self, run: &mut Run<'_>, before: &str, after: &str) -> Result<Value> {
        let task = format!(":{}:{before}{}{after}", self.module, self.name).replace("::", ":");
        gradle(run, &[&task], true).map(|_| json!({"task": task}))
    }

    /// From the metadata that the build leaves beside the package.
    fn application_id(&self, run: &Run<'_>) -> Result<String> {
        let outputs = gradle_root(run)?
            .join(self.module.replace(':', "/"))
            .join("build/outputs/apk");
        let entries = ignore::WalkBuilder::new(&outputs)
            .standard_filters(false)
            .max_depth(Some(3))
            .build()
            .flatten();
        let is_metadata = |entry: &ignore::DirEntry| {
            entry.file_name() == "output-metadata.json"
                && entry
                    .metadata()
                    .is_ok_and(|about| about.is_file() && about.len() < 1 << 20)
        };
        let id = entries.filter(is_metadata).find_map(|entry| {
            let metadata: Value =
                pinfold_engine::call::parse_object(&std::fs::read(entry.path()).ok()?).ok()?;
            let is_own = metadata["variantName"]
                .as_str()?
                .eq_ignore_ascii_case(&self.name);
            metadata["applicationId"]
                .as_str()
                .filter(|id| is_own && is_plain(id))
                .map(String::from)
        });
        id.ok_or(OperationError::NoApplicationId(outputs))
    }
}

/// The serial numbers of the devices that are ready.
fn devices(run: &mut Run<'_>) -> Result<Vec<String>> {
    let listed = adb(run, &["devices"])?;
    let ready = listed
        .lines()
        .filter_map(|line| line.trim_end().strip_suffix("\tdevice"));
    Ok(ready
        .filter(|serial| is_plain(serial))
        .map(Into::into)
        .collect())
}

/// As `avd:NAME`.
fn emulators(run: &mut Run<'_>) -> Result<Vec<String>> {
    let program = emulator(run)?;
    let (status, listed) = run.attempt(&[&program, "-list-avds"], false)?;
    if status != 0 {
        return Ok(Vec::new());
    }
    Ok(plain_lines(&listed)
        .iter()
        .map(|name| format!("avd:{name}"))
        .collect())
}

/// As `system-images;android-35;google_apis;x86_64`, which is also where each is installed.
fn images(run: &Run<'_>) -> Result<Vec<String>> {
    let (sdk, mut names) = (sdk(run)?, vec!["system-images".to_owned()]);
    for _ in 0..3 {
        let beneath = |name: String| {
            let entries = sdk
                .join(name.replace(';', "/"))
                .read_dir()
                .into_iter()
                .flatten()
                .flatten();
            entries.filter_map(move |entry| {
                Some(format!(
                    "{name};{}",
                    entry.file_name().to_str().filter(|step| is_plain(step))?
                ))
            })
        };
        names = names.into_iter().flat_map(beneath).collect();
    }
    names.retain(|name| sdk.join(name.replace(';', "/")).join("system.img").exists());
    names.sort();
    Ok(names)
}

fn targets(run: &mut Run<'_>) -> Result<Value> {
    Ok(
        json!({"variants": variants(run)?, "devices": ([devices(run)?, emulators(run)?].concat()), "images": images(run)?}),
    )
}

fn running_emulator(run: &mut Run<'_>, name: &str) -> Result<Option<String>> {
    for serial in devices(run)?
        .into_iter()
        .filter(|serial| serial.starts_with("emulator-"))
    {
        if adb(run, &["-s", &serial, "emu", "avd", "name"])?
            .lines()
            .any(|line| line.trim() == name)
        {
            return Ok(Some(serial));
        }
    }
    Ok(None)
}

/// The chosen device's serial number, once it has booted. Gradle is held to that device.
fn device(run: &mut Run<'_>) -> Result<String> {
    let found = [devices(run)?, emulators(run)?].concat();
    let mut serial = run.pick("device", &found)?;
    if let Some(name) = serial.clone().strip_prefix("avd:") {
        if running_emulator(run, name)?.is_none() {
            run.leave_running(&[&emulator(run)?, "-avd", name])?;
        }
        serial = loop {
            if let Some(serial) = running_emulator(run, name)?
                && adb(
                    run,
                    &["-s", &serial, "shell", "getprop", "sys.boot_completed"],
                )?
                .trim()
                    == "1"
            {
                break serial;
            }
            run.pause(Duration::from_secs(1))?;
        };
    }
    run.variables
        .insert("ANDROID_SERIAL".into(), serial.clone());
    Ok(serial)
}

fn test(run: &mut Run<'_>) -> Result<Value> {
    let variant = Variant::choose(run)?;
    match run.choice("device") {
        None => variant.task(run, "test", "UnitTest"),
        Some(_) => device(run).and_then(|_| variant.task(run, "connected", "AndroidTest")),
    }
}

fn launch(run: &mut Run<'_>) -> Result<Value> {
    let (variant, device) = (Variant::choose(run)?, device(run)?);
    variant.task(run, "install", "")?;
    let app = variant.application_id(run)?;
    let intent = [
        "-a",
        "android.intent.action.MAIN",
        "-c",
        "android.intent.category.LAUNCHER",
        &app,
    ];
    let resolved = adb(
        run,
        &[
            &[
                "-s",
                &device,
                "shell",
                "cmd",
                "package",
                "resolve-activity",
                "--brief",
            ],
            &intent[..],
        ]
        .concat(),
    )?;
    let activity = plain_lines(&resolved)
        .into_iter()
        .rfind(|line| line.starts_with(&format!("{app}/")));
    let activity = activity.ok_or_else(|| OperationError::NoLauncherActivity(app.clone()))?;
    // `am start` prints its failures, and still exits with 0.
    if let Some(error) = adb(
        run,
        &["-s", &device, "shell", "am", "start", "-W", "-n", &activity],
    )?
    .lines()
    .find(|line| line.starts_with("Error"))
    {
        return Err(OperationError::ActivityNotStarted(error.into()));
    }
    let launched = Launched {
        device,
        app,
        process: None,
    };
    run.journal.set_launched("android", Some(&launched))?;
    Ok(json!(launched))
}

fn stop(run: &mut Run<'_>) -> Result<Value> {
    let launched = run
        .journal
        .launched("android")?
        .ok_or(OperationError::NoAppStarted("android"))?;
    adb(
        run,
        &[
            "-s",
            &launched.device,
            "shell",
            "am",
            "force-stop",
            &launched.app,
        ],
    )?;
    run.journal.set_launched("android", None)?;
    Ok(json!(launched))
}

fn create_device(run: &mut Run<'_>) -> Result<Value> {
    let (image, program) = (
        run.pick("image", &images(run)?)?,
        manager(run, "avdmanager")?,
    );
    let types = plain_lines(&run.listing(&[&program, "list", "device", "--compact"])?);
    let kind = run.pick("type", &types)?;
    let name = format!(
        "pinfold_{kind}_{}",
        image.split(';').nth(1).unwrap_or_default()
    );
    run.step(&[
        &program,
        "create",
        "avd",
        "--name",
        &name,
        "--package",
        &image,
        "--device",
        &kind,
    ])?;
    Ok(json!({"device": format!("avd:{name}")}))
}

fn download(run: &mut Run<'_>) -> Result<Value> {
    let program = manager(run, "sdkmanager")?;
    let listed = run.listing(&[&program, "--list"])?;
    let offered = listed
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let offered =
        offered.filter(|name| name.starts_with("system-images;") && name.split(';').all(is_plain));
    let image = run.pick("image", &offered.map(Into::into).collect::<Vec<_>>())?;
    // Its exit status does not tell whether it skipped the package.
    run.attempt(&[&program, &image], true)?;
    if images(run)?.contains(&image) {
        Ok(json!({"image": image}))
    } else {
        Err(OperationError::ImageNotInstalled(image))
    }
}
