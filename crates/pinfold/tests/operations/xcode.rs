//! The argument lists for Xcode, against stand-ins that print the formats of the real tools.

use serde_json::json;

use crate::fixture::session::eventually;
use crate::fixture::{Fixture, User, said};

const XCODEBUILD: &str = r#"
for word; do [ "$last" = -derivedDataPath ] && products=$word/Build/Products/Debug; last=$word; done
case "$*" in
  -list*-workspace*) echo '{"workspace": {"name": "App", "schemes": ["App", "Pods-App"]}}' ;;
  -list*) echo '[MT] DVTPlugInManager: a warning' >&2
    echo '{"project": {"configurations": ["Debug", "Beta"], "name": "App", "schemes": ["App", "-quiet"], "targets": ["App"]}}' ;;
  *-showBuildSettings*) echo '[{"target": "Kit", "buildSettings": {"WRAPPER_EXTENSION": "framework"}},
    {"target": "App", "buildSettings": {"WRAPPER_EXTENSION": "app", "TARGET_BUILD_DIR": "'$(cat elsewhere 2> /dev/null || echo $products)'",
    "FULL_PRODUCT_NAME": "App.app", "EXECUTABLE_PATH": "App.app/Contents/MacOS/App", "PRODUCT_BUNDLE_IDENTIFIER": "test.app"}}]' ;;
  *' build') install -D ~/app $products/App.app/Contents/MacOS/App ;;
  *' test') exit 65 ;;
esac"#;
const XCRUN: &str = r#"
case "$2 $3" in
  'list devices') echo '{"devices": {"com.apple.CoreSimulator.SimRuntime.iOS-18-2": [
    {"udid": "AAAA-1111", "isAvailable": true, "state": "Shutdown", "name": "iPhone 16"}]}}' ;;
  'list runtimes') echo '{"runtimes": [{"identifier": "Runtime.iOS-16-4", "isAvailable": false},
    {"identifier": "Runtime.iOS-18-2", "isAvailable": true, "supportedDeviceTypes": [{"identifier": "Type.iPhone-16"}]}]}' ;;
  create*) echo BBBB-2222 ;;
esac"#;
const TARGET: &str = "xcodebuild|-project|./App.xcodeproj|-scheme|App";
const PRODUCTS: &str =
    "-derivedDataPath|SCRATCH/DerivedData|-resultBundlePath|SCRATCH/Results.xcresult";

fn mac() -> Fixture {
    let fixture = Fixture::empty(User::Same);
    fixture.make_folder("project/App.xcodeproj");
    fixture.stand_in(
        "app",
        "exec 9> held; flock 9; touch started; for each in $(seq 600); do sleep 0.1; done",
    );
    [("xcodebuild", XCODEBUILD), ("xcrun", XCRUN), ("open", "")]
        .iter()
        .for_each(|(name, script)| fixture.stand_in(&format!("bin/{name}"), script));
    fixture
}

#[test]
fn targets_are_read_among_warnings_and_a_workspace_comes_first() {
    let fixture = mac();
    let found = fixture.op("run xcode-targets").json();
    assert_eq!(
        (&found["configurations"], &found["devices"][0]["id"]),
        (&json!(["Debug", "Beta"]), &json!("AAAA-1111"))
    );
    assert_eq!(
        fixture.calls(),
        [
            "xcodebuild|-list|-json|-project|./App.xcodeproj",
            "xcrun|simctl|list|devices|available|--json"
        ]
    );
    fixture.make_folder("project/ios/App.xcworkspace");
    let found = fixture.op("run xcode-targets").json();
    assert_eq!(
        (&found["container"], &found["schemes"]),
        (&json!("ios/App.xcworkspace"), &json!(["App", "Pods-App"]))
    );
}

#[test]
fn provisioning_is_updated_only_on_request() {
    let fixture = mac();
    fixture.op("run xcode-build device=mac").ok();
    assert_eq!(
        fixture.calls()[1],
        format!("{TARGET}|-destination|platform=macOS|{PRODUCTS}|build")
    );
    fixture
        .op("run xcode-test device=AAAA-1111 configuration=Beta provisioning=update")
        .fails(1, "status 65");
    let expected = format!(
        "{TARGET}|-configuration|Beta|-destination|id=AAAA-1111|{PRODUCTS}|-allowProvisioningUpdates|test"
    );
    assert_eq!(fixture.calls()[2], expected);
}

#[test]
fn a_choice_that_was_not_found_builds_nothing() {
    let fixture = mac();
    for choice in [
        "scheme=-quiet",
        "device=booted",
        "configuration=A=B",
        "container=../Other.xcodeproj",
        "provisioning=yes",
    ] {
        fixture
            .op(&format!("run xcode-build device=mac {choice}"))
            .fails(1, "Choose `");
        assert!(
            fixture.calls().iter().all(|call| call.contains("list|")),
            "{choice}"
        );
    }
}

#[test]
fn an_app_is_started_on_a_simulator_and_only_that_is_stopped() {
    let fixture = mac();
    fixture.op("run xcode-stop").fails(1, "has started no app");
    fixture.op("run xcode-run device=AAAA-1111").ok();
    let expected = [
        "xcrun|simctl|bootstatus|AAAA-1111|-b",
        "open|-a|Simulator|--args|-CurrentDeviceUDID|AAAA-1111",
        "xcrun|simctl|install|AAAA-1111|SCRATCH/DerivedData/Build/Products/Debug/App.app",
        "xcrun|simctl|launch|--terminate-running-process|AAAA-1111|test.app",
    ];
    assert_eq!(fixture.calls()[4..], expected);
    fixture.op("run xcode-stop").ok();
    assert_eq!(
        fixture.calls(),
        ["xcrun|simctl|terminate|AAAA-1111|test.app"]
    );
}

#[test]
fn an_app_for_this_machine_runs_only_from_the_build_and_until_it_is_stopped() {
    let fixture = mac();
    fixture.op("run xcode-run device=mac").ok();
    eventually("the app starts", || {
        fixture.read("project/started").is_some()
    });
    fixture.op("run xcode-stop").ok();
    assert_eq!(
        said(fixture.program("flock").args(["-w", "20", "held", "true"])).status,
        0
    );
    fixture.host("install -D ~/app App.app/Contents/MacOS/App; pwd > elsewhere");
    fixture
        .op("run xcode-run device=mac")
        .fails(1, "is not a product of this build");
}

#[test]
fn a_simulator_is_made_from_an_installed_runtime_and_a_download_is_its_own_operation() {
    let fixture = mac();
    fixture
        .op("run xcode-create-device runtime=Runtime.iOS-16-4")
        .fails(1, "Choose `runtime` from: Runtime.iOS-18-2");
    assert_eq!(
        fixture.op("run xcode-create-device").json()["device"],
        "BBBB-2222"
    );
    fixture.op("run xcode-download-runtime platform=iOS").ok();
    let expected = [
        "xcrun|simctl|create|Pinfold iPhone-16|Type.iPhone-16|Runtime.iOS-18-2",
        "xcodebuild|-downloadPlatform|iOS",
    ];
    assert_eq!(fixture.calls()[2..], expected);
}

#[test]
fn the_xcode_server_is_pinned_and_starts_on_the_host_only_in_an_enrolled_project() {
    let fixture = mac();
    fixture.stand_in("bin/npx", "");
    fixture.op("xcode-mcp").fails(77, "pinfold op enroll");
    fixture.op("enroll").ok();
    fixture.op("xcode-mcp").ok();
    let state = fixture.home.join(".local/state/pinfold");
    assert_eq!(
        fixture.calls(),
        [format!(
            "npx|--yes|--prefix|{}|xcodebuildmcp@2.7.0|mcp",
            state.display()
        )]
    );
}
