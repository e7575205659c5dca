// Reads what payload.py wrote.

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

function unpack(planes, [place, count, width, least, first]) {
  const values = new Float64Array(count).fill(least);
  for (let plane = 0; plane < width; plane++) {
    const bytes = planes.subarray(place + plane * count);
    const scale = 256 ** plane;
    for (let i = 0; i < count; i++) values[i] += bytes[i] * scale;
  }
  if (first !== null) {
    for (let i = 0, sum = first; i < count; i++) values[i] = sum += values[i];
  }
  return values;
}

function revive(value, planes) {
  if (value?.constructor !== Object) return value;
  if (value.$column) return unpack(planes, value.$column);
  for (const key in value) value[key] = revive(value[key], planes);
  return value;
}

export async function load() {
  const holder = document.getElementById("payload");
  const packed = new Blob([fromBase64(holder.textContent)]).stream();
  const whole = await new Response(packed.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const length = new DataView(whole).getUint32(0, true);
  const data = JSON.parse(new TextDecoder().decode(new Uint8Array(whole, 4, length)));
  return revive(data, new Uint8Array(whole, 4 + length));
}
