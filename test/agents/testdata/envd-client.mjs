// What the tests of E2B's commands, terminals and files share.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'

import { Sandbox } from 'e2b'

// The SDK must never fall back on its maker's servers.
for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL']) assert.equal(new URL(process.env[name]).hostname, '127.0.0.1')

export const create = (template, options) => Sandbox.create(template, { timeoutMs: 600_000, ...options })

export const sh = async (sandbox, line, options) => (await sandbox.commands.run(line, options)).stdout

export async function until(holds, describe = () => `${holds}`) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await sleep(20)) assert.ok(Date.now() < deadline, describe())
}

// transcript gathers output that comes in pieces, as text or as bytes.
export function transcript() {
  const seen = { text: '' }
  seen.add = (piece) => void (seen.text += Buffer.from(piece).toString())
  seen.shows = (pattern) => until(() => pattern.test(seen.text), () => `no ${pattern} in ${JSON.stringify(seen.text)}`)
  return seen
}

// raw sends what no call of the JavaScript SDK would.
export function raw(sandbox, path, { headers, ...options } = {}) {
  const own = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '49983', 'X-Access-Token': sandbox.envdAccessToken }
  return fetch(process.env.E2B_SANDBOX_URL + path, { method: 'POST', duplex: 'half', headers: { ...own, ...headers }, ...options })
}

export async function rpc(sandbox, method, message, headers) {
  const response = await raw(sandbox, `/${method}`, { headers: { 'Content-Type': 'application/json', ...headers }, body: JSON.stringify(message) })
  return { status: response.status, ...(await response.json()) }
}

// stream yields the messages of a streaming call, the one that ends it included.
export async function* stream(sandbox, method, message, headers) {
  const text = Buffer.from(JSON.stringify(message))
  const body = Buffer.concat([Buffer.alloc(5), text])
  body.writeUInt32BE(text.length, 1)
  const response = await raw(sandbox, `/${method}`, { headers: { 'Content-Type': 'application/connect+json', ...headers }, body })
  let held = Buffer.alloc(0)
  for await (const piece of response.body) {
    held = Buffer.concat([held, piece])
    for (let end; held.length >= 5 && held.length >= (end = 5 + held.readUInt32BE(1)); held = held.subarray(end)) {
      yield JSON.parse(held.subarray(5, end))
    }
  }
}
