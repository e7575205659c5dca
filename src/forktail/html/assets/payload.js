// Reads what payload.py wrote.

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/** Memory that is touched for the first time is most of the cost, so small numbers get 32 bits. */
function unpack(planes, [place, count, width, least, first, isSmall]) {
  const values = new (isSmall ? Int32Array : Float64Array)(count);
  const isRising = first !== null;
  for (let i = 0, sum = first; i < count; i++) {
    let value = 0;
    for (let plane = width - 1; plane >= 0; plane--)
      value = value * 256 + planes[place + plane * count + i];
    values[i] = isRising ? (sum += value + least) : value + least;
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
  const whole = await new Response(
    packed.pipeThrough(new DecompressionStream("deflate")),
  ).arrayBuffer();
  const length = new DataView(whole).getUint32(0, true);
  const data = JSON.parse(new TextDecoder().decode(new Uint8Array(whole, 4, length)));
  return revive(data, new Uint8Array(whole, 4 + length));
}
