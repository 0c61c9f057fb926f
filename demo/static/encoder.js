// A worker that turns a camera frame into the message that camera.py reads. The page's thread stays free to draw.
const MAX_SIDE = 1280;
const QUALITY = 0.85;
const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

async function encode({ frame, stampMs }) {
  const scale = Math.min(1, MAX_SIDE / Math.max(frame.displayWidth, frame.displayHeight));
  const [width, height] = [frame.displayWidth, frame.displayHeight].map((side) => Math.round(side * scale));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.drawImage(frame, 0, 0, width, height);
  frame.close();
  const stamp = new DataView(new ArrayBuffer(8));
  stamp.setFloat64(0, stampMs, true);
  return new Blob([stamp, await canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY })]).arrayBuffer();
}

let sent = Promise.resolve(); // keeps the frames in order
onmessage = ({ data }) => {
  sent = sent.then(() => encode(data)).then((message) => postMessage(message, [message]), () => postMessage(null));
};
