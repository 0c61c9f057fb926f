// Uploads files or a folder to this visit alone. uploads/receiving.py describes the request.
import { stageOf, visit } from "./link.js";

const GIB = 2 ** 30;

export class Drop extends HTMLElement {
  connectedCallback() {
    this.onchange = ({ target }) => {
      this.#upload([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
      target.value = ""; // so that the same file can be chosen again
    };
    this.ondragover = this.ondragleave = this.ondrop = async (event) => {
      event.preventDefault();
      this.toggleAttribute("over", event.type === "dragover");
      if (event.type !== "drop") return;
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      this.#upload((await Promise.all(entries.map(filesIn))).flat());
    };
  }

  async #upload(files) {
    const stage = stageOf(this.getAttribute("tab"));
    if (!files.length || stage.hasAttribute("running")) return;
    const report = (progress) => stage.show({ text: progress < 1 ? "Uploading" : "Checking", running: true, progress });
    report(0);
    this.toggleAttribute("busy", true);
    const error = this.#excess(files) ?? (await this.#send(files, report));
    this.toggleAttribute("busy", false);
    if (error) stage.show({ error });
    this.dispatchEvent(new Event(error ? "nodule-clear" : "nodule-upload", { bubbles: true }));
  }

  /** The server checks too, but a browser shows no answer until it has sent everything. */
  #excess(files) {
    const [maxGib, maxFiles] = ["max-gib", "max-files"].map((name) => Number(this.getAttribute(name)));
    if (files.length <= maxFiles && files.reduce((sum, [, file]) => sum + file.size, 0) <= maxGib * GIB) return null;
    return `the upload is over the limit of ${maxGib} GiB or ${maxFiles.toLocaleString("en")} files; send one exam or scan`;
  }

  /** Gives the refusal, if there is one. Unlike fetch, XMLHttpRequest reports an upload's progress. */
  async #send(files, report) {
    const listing = JSON.stringify(files.map(([name, file]) => [name.toWellFormed(), file.size]));
    const request = new XMLHttpRequest();
    request.open("PUT", `${await visit}/uploads/${this.getAttribute("tab")}`);
    request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(new Blob([listing, "\n", ...files.map(([, file]) => file)]));
    });
    if (request.status === 204) return null;
    return request.status === 400 ? request.responseText : "the upload was cut off; try again";
  }
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath, await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader();
  const files = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
  return files;
}
