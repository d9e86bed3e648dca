//! Xcode and its simulators.

use std::path::Path;

use serde_json::{Value, json};

use super::BuiltIn;
use super::error::{OperationError, Result};
use super::journal::Launched;
use super::runner::Run;

const BUILD: &str = "container scheme configuration device provisioning";
/// The device that is this Mac.
const MAC: &str = "mac";

pub(super) const OPERATIONS: &[BuiltIn] = &[
    BuiltIn(
        "xcode-targets",
        "List the schemes, configurations and simulators",
        "container",
        targets,
    ),
    BuiltIn(
        "xcode-build",
        "Build a scheme; provisioning=update lets Xcode update signing profiles",
        BUILD,
        |run| Target::choose(run)?.xcodebuild(run, "build"),
    ),
    BuiltIn("xcode-test", "Test a scheme", BUILD, |run| {
        Target::choose(run)?.xcodebuild(run, "test")
    }),
    BuiltIn(
        "xcode-run",
        "Build a scheme, and start its app on a simulator or this Mac",
        BUILD,
        launch,
    ),
    BuiltIn(
        "xcode-stop",
        "Stop the app that xcode-run started",
        "",
        stop,
    ),
    BuiltIn(
        "xcode-create-device",
        "Create a simulator from an installed runtime",
        "runtime type",
        create_device,
    ),
    BuiltIn(
        "xcode-download-runtime",
        "Download a simulator runtime from Apple: several gigabytes",
        "platform",
        |run| {
            let platform = run.pick(
                "platform",
                &["iOS", "watchOS", "tvOS", "visionOS"].map(Into::into),
            )?;
            run.step(&["xcodebuild", "-downloadPlatform", &platform])
                .map(|_| json!({"platform": platform}))
        },
    ),
];

/// The JSON that a tool printed, among any warnings.
fn parse(output: &str) -> Result<Value> {
    let starts = output
        .match_indices(['{', '['])
        .filter(|(at, _)| *at == 0 || output[..*at].ends_with('\n'));
    let mut values = starts.filter_map(|(at, _)| {
        serde_json::Deserializer::from_str(&output[at..])
            .into_iter()
            .next()?
            .ok()
    });
    values.next().ok_or(OperationError::ListingNotJson)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The strings among `values`, without those that a tool could take for an option.
fn texts<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<String> {
    values
        .filter_map(Value::as_str)
        .filter(|text| !text.starts_with('-'))
        .map(Into::into)
        .collect()
}

/// The project's workspace or Xcode project, as its option and name, and what that lists.
fn container(run: &mut Run<'_>) -> Result<([String; 2], Value)> {
    let project = &run.context().project;
    let names = ["", "ios/", "macos/"].into_iter().flat_map(|folder| {
        let entries = project
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries.filter_map(move |entry| Some(format!("{folder}{}", entry.file_name().to_str()?)))
    });
    let is_inside = |name: &String| {
        project
            .join(name)
            .canonicalize()
            .is_ok_and(|real| real.starts_with(project))
    };
    let mut found: Vec<String> = names
        .filter(|name| name.ends_with(".xcworkspace") || name.ends_with(".xcodeproj"))
        .filter(is_inside)
        .collect();
    found.sort();
    if run.choice("container").is_none() && found.iter().any(|name| name.ends_with(".xcworkspace"))
    {
        found.retain(|name| name.ends_with(".xcworkspace"));
    }
    let name = run.pick("container", &found)?;
    let kind = if name.ends_with(".xcworkspace") {
        "workspace"
    } else {
        "project"
    };
    let words = [format!("-{kind}"), format!("./{name}")];
    let listed = parse(&run.listing(&["xcodebuild", "-list", "-json", &words[0], &words[1]])?)?
        [kind]
        .clone();
    Ok((words, listed))
}

fn simulators(run: &mut Run<'_>) -> Result<Vec<Value>> {
    let listed =
        parse(&run.listing(&["xcrun", "simctl", "list", "devices", "available", "--json"])?)?;
    let by_runtime = listed["devices"].as_object().into_iter().flatten();
    let all = by_runtime
        .flat_map(|(runtime, devices)| items(devices).map(move |device| (runtime, device)));
    let row = |(runtime, device): (_, &Value)| json!({"id": device["udid"], "name": device["name"], "state": device["state"], "runtime": runtime});
    Ok(all
        .filter(|(_, device)| device["isAvailable"] != false)
        .map(row)
        .collect())
}

fn targets(run: &mut Run<'_>) -> Result<Value> {
    let ([_, name], listed) = container(run)?;
    let mut devices = simulators(run)?;
    devices.push(json!({"id": MAC, "name": "This Mac"}));
    Ok(
        json!({"container": name[2..], "schemes": listed["schemes"], "configurations": configurations(&listed), "devices": devices}),
    )
}

/// A workspace lists no configurations, so it gets Xcode's defaults.
fn configurations(listed: &Value) -> Vec<String> {
    let named = texts(items(&listed["configurations"]));
    if named.is_empty() {
        vec!["Debug".into(), "Release".into()]
    } else {
        named
    }
}

/// What is built, and for which device.
struct Target {
    arguments: Vec<String>,
    device: String,
    updates_profiles: bool,
}

impl Target {
    fn choose(run: &mut Run<'_>) -> Result<Self> {
        let updates_profiles = run.choice("provisioning").is_some()
            && run.pick("provisioning", &["keep".into(), "update".into()])? == "update";
        let (container, listed) = container(run)?;
        let mut arguments = Vec::from(container);
        arguments.extend([
            "-scheme".into(),
            run.pick("scheme", &texts(items(&listed["schemes"])))?,
        ]);
        if run.choice("configuration").is_some() {
            arguments.extend([
                "-configuration".into(),
                run.pick("configuration", &configurations(&listed))?,
            ]);
        }
        let mut devices = vec![MAC.to_owned()];
        if run.choice("device") != Some(MAC) {
            devices.extend(texts(simulators(run)?.iter().map(|device| &device["id"])));
        }
        let device = run.pick("device", &devices)?;
        let destination = if device == MAC {
            "platform=macOS".into()
        } else {
            format!("id={device}")
        };
        let products = run.scratch().join("DerivedData").to_string_lossy().into();
        arguments.extend([
            "-destination".into(),
            destination,
            "-derivedDataPath".into(),
            products,
        ]);
        Ok(Self {
            arguments,
            device,
            updates_profiles,
        })
    }

    fn words<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        ["xcodebuild"]
            .into_iter()
            .chain(self.arguments.iter().map(String::as_str))
            .chain(more.iter().copied())
            .collect()
    }

    fn xcodebuild(&self, run: &mut Run<'_>, action: &str) -> Result<Value> {
        let results = run
            .scratch()
            .join("Results.xcresult")
            .to_string_lossy()
            .into_owned();
        let mut words = self.words(&["-resultBundlePath", &results]);
        if self.updates_profiles {
            words.push("-allowProvisioningUpdates");
        }
        words.push(action);
        run.step(&words).map(|_| json!({"results": results}))
    }
}

/// The real path of something that the build made, which must lie in `folder`.
fn built(path: &Path, folder: &Path) -> Result<String> {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(real), Ok(folder)) if real.starts_with(&folder) => Ok(real.to_string_lossy().into()),
        _ => Err(OperationError::NotBuildProduct(path.into())),
    }
}

fn launch(run: &mut Run<'_>) -> Result<Value> {
    let target = Target::choose(run)?;
    target.xcodebuild(run, "build")?;
    let listed = parse(&run.listing(&target.words(&["-showBuildSettings", "-json"]))?)?;
    let settings = items(&listed)
        .map(|each| &each["buildSettings"])
        .find(|each| each["WRAPPER_EXTENSION"] == "app");
    let settings = settings.ok_or(OperationError::SchemeHasNoApp)?;
    let setting = |name: &'static str| {
        texts([&settings[name]].into_iter())
            .pop()
            .ok_or(OperationError::MissingBuildSetting(name))
    };
    let folder = Path::new(&setting("TARGET_BUILD_DIR")?).to_owned();
    let (bundle, device) = (
        built(&folder.join(setting("FULL_PRODUCT_NAME")?), run.scratch())?,
        target.device,
    );
    let launched = if device == MAC {
        let app = built(&folder.join(setting("EXECUTABLE_PATH")?), bundle.as_ref())?;
        Launched {
            process: Some(run.leave_running(&[&app])?),
            device,
            app,
        }
    } else {
        let app = setting("PRODUCT_BUNDLE_IDENTIFIER")?;
        run.step(&["xcrun", "simctl", "bootstatus", &device, "-b"])?;
        // The app runs without a window too, so a Mac with no screen is no failure.
        run.attempt(
            &[
                "open",
                "-a",
                "Simulator",
                "--args",
                "-CurrentDeviceUDID",
                &device,
            ],
            true,
        )?;
        run.step(&["xcrun", "simctl", "install", &device, &bundle])?;
        run.step(&[
            "xcrun",
            "simctl",
            "launch",
            "--terminate-running-process",
            &device,
            &app,
        ])?;
        Launched {
            process: None,
            device,
            app,
        }
    };
    run.journal.set_launched("xcode", Some(&launched))?;
    Ok(json!(launched))
}

fn stop(run: &mut Run<'_>) -> Result<Value> {
    let launched = run
        .journal
        .launched("xcode")?
        .ok_or(OperationError::NoAppStarted("xcode"))?;
    match launched.process.map(|id| id.to_string()) {
        None => {
            _ = run.step(&[
                "xcrun",
                "simctl",
                "terminate",
                &launched.device,
                &launched.app,
            ])?
        }
        // The number may be another process's by now.
        Some(id)
            if run
                .attempt(&["ps", "-ww", "-p", &id, "-o", "command="], false)?
                .1
                .contains(&launched.app) =>
        {
            run.step(&["kill", &id])?;
        }
        Some(_) => {}
    }
    run.journal.set_launched("xcode", None)?;
    Ok(json!(launched))
}

fn create_device(run: &mut Run<'_>) -> Result<Value> {
    let listed = parse(&run.listing(&["xcrun", "simctl", "list", "runtimes", "--json"])?)?;
    let installed = || items(&listed["runtimes"]).filter(|runtime| runtime["isAvailable"] == true);
    let runtime = run.pick(
        "runtime",
        &texts(installed().map(|runtime| &runtime["identifier"])),
    )?;
    let types = installed()
        .filter(|each| each["identifier"] == *runtime)
        .flat_map(|each| items(&each["supportedDeviceTypes"]));
    let kind = run.pick("type", &texts(types.map(|kind| &kind["identifier"])))?;
    let name = format!("Pinfold {}", kind.rsplit('.').next().unwrap_or_default());
    let output = run.listing(&["xcrun", "simctl", "create", &name, &kind, &runtime])?;
    Ok(json!({"device": output.split_whitespace().last()}))
}
